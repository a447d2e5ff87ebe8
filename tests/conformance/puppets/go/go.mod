module tideline/puppet

go 1.24.0

require tideline v0.0.0

require (
	github.com/philhofer/fwd v1.2.0 // indirect
	github.com/tinylib/msgp v1.6.5 // indirect
	golang.org/x/sys v0.35.0 // indirect
)

replace tideline => ../../../../clients/go
