package tideline_test

import (
	"fmt"
	"syscall"
)

// reservePort binds a port of loopback without listening, so that only a server which sets
// SO_REUSEADDR can take it.
func reservePort() (address string, release func()) {
	socket := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))
	check(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	check(syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	port := must(syscall.Getsockname(socket)).(*syscall.SockaddrInet4).Port
	return fmt.Sprint("127.0.0.1:", port), func() { syscall.Close(socket) }
}
