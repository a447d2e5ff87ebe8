package tideline

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config has the settings of a [Client]. A field that is zero is taken from the environment
// variable named beside it, or else has its default.
type Config struct {
	// Addresses lists nodes, proxies or balancers as "HOST:PORT,HOST:PORT". TIDELINE_CONNECT; by
	// default 127.0.0.1:6880.
	Addresses string
	// Application names the session in SHOW SESSIONS and SHOW HOLDS.
	Application string
	// Lease is how long the session's holds outlast a silence, from 100 ms to a minute. The
	// default is 10 s.
	Lease time.Duration
	// Timeout bounds each call whose context has no deadline. The default is 30 s.
	Timeout time.Duration
	// User is the role to log in as. TIDELINE_USER.
	User string
	// Password is that role's. TIDELINE_PASSWORD.
	Password Secret
	// TLSCA turns TLS on. It is a PEM file of the authorities to trust, or "system" for the
	// system's. TIDELINE_TLS_CA.
	TLSCA string
	// TLS turns TLS on with this configuration, in place of TLSCA.
	TLS *tls.Config
	// Cluster is the id of the cluster to keep to. TIDELINE_CLUSTER; by default that of the first
	// address that knows a leader.
	Cluster string
}

// A Secret is a string that does not show when it is printed or logged.
type Secret string

const hidden = "(hidden)"

// Format prints a placeholder.
func (Secret) Format(state fmt.State, _ rune) { io.WriteString(state, hidden) }

// MarshalText gives a placeholder.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// resolve fills in the variables and the defaults, and returns the addresses.
func (c *Config) resolve() ([]string, error) {
	c.Addresses = cmp.Or(c.Addresses, os.Getenv("TIDELINE_CONNECT"), "127.0.0.1:6880")
	c.User = cmp.Or(c.User, os.Getenv("TIDELINE_USER"))
	c.Password = cmp.Or(c.Password, Secret(os.Getenv("TIDELINE_PASSWORD")))
	c.TLSCA = cmp.Or(c.TLSCA, os.Getenv("TIDELINE_TLS_CA"))
	c.Cluster = strings.ToLower(strings.TrimSpace(cmp.Or(c.Cluster, os.Getenv("TIDELINE_CLUSTER"))))
	c.Lease = cmp.Or(c.Lease, 10*time.Second)
	c.Timeout = cmp.Or(c.Timeout, 30*time.Second)

	if err := cmp.Or(checkDuration("Config.Lease", c.Lease),
		checkDuration("Config.Timeout", c.Timeout)); err != nil {
		return nil, err
	}
	switch {
	case c.Password != "" && c.User == "":
		return nil, fail(ErrInvalidArgument,
			"there is a password but no user: give User, or TIDELINE_USER")
	case c.Lease < 100*time.Millisecond || c.Lease > time.Minute:
		return nil, fail(ErrInvalidArgument, "a lease is from 100 ms to a minute, not %v", c.Lease)
	case c.Timeout < 0:
		return nil, fail(ErrInvalidArgument, "the timeout %v is negative", c.Timeout)
	case c.Cluster != "" && !isClusterID(c.Cluster):
		return nil, fail(ErrInvalidArgument, "%q is not a cluster's id: "+
			"give the 16 hexadecimal digits that `tideline status` shows", c.Cluster)
	}
	c.Lease = c.Lease.Truncate(time.Millisecond)
	if err := c.loadAuthorities(); err != nil {
		return nil, err
	}
	var addresses []string
	for address := range strings.SplitSeq(c.Addresses, ",") {
		if address = strings.TrimSpace(address); !isAddress(address) {
			return nil, fail(ErrInvalidArgument,
				"%q is not a list of addresses: write HOST:PORT, separated by commas", c.Addresses)
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// checkDuration catches a bare number, which Go takes for nanoseconds.
func checkDuration(field string, d time.Duration) error {
	if d > 0 && d < time.Millisecond {
		return fail(ErrInvalidArgument, "%s is %v, under a millisecond: a time.Duration counts "+
			"nanoseconds, so give it a unit, as in %d * time.Second", field, d, int64(d))
	}
	return nil
}

func (c *Config) loadAuthorities() error {
	if c.TLS != nil || c.TLSCA == "" {
		return nil
	}
	c.TLS = &tls.Config{}
	if c.TLSCA == "system" {
		return nil
	}
	pem, err := os.ReadFile(c.TLSCA)
	if err != nil {
		return fail(ErrInvalidArgument, "cannot read the TLS authorities: %v", err)
	}
	if c.TLS.RootCAs = x509.NewCertPool(); !c.TLS.RootCAs.AppendCertsFromPEM(pem) {
		return fail(ErrInvalidArgument, "%s has no certificate in PEM form", c.TLSCA)
	}
	return nil
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && number > 0 &&
		host != "" && !strings.ContainsAny(host, " \t/@")
}

func isClusterID(text string) bool {
	_, err := strconv.ParseUint(text, 16, 64)
	return err == nil && len(text) == 16
}
