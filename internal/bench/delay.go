//go:build linux

package main

import (
	"context"
	"net"
	"slices"
	"time"
)

// delay forwards loopback connections to upstream, and adds roundTrip to each exchange. It works on
// bytes, so TLS and HTTP/2 behave as they do over a real distance.
func delay(ctx context.Context, upstream string, roundTrip time.Duration) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(ctx, "tcp", upstream)
			if err != nil {
				_ = near.Close() // the tool reports it
				continue
			}
			go carry(near, far, roundTrip/2)
			go carry(far, near, roundTrip/2)
		}
	}()
	return listener, nil
}

// carry copies one direction. It goes on reading while bytes are held back, or it would cap the rate.
func carry(from, to net.Conn, lag time.Duration) {
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	inFlight := make(chan chunk, 4096)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if inFlight <- (chunk{slices.Clone(buffer[:n]), time.Now().Add(lag)}); err != nil {
				return
			}
		}
	}()
	defer to.Close()
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.bytes) // if that end has gone, the other direction closes this one
	}
}
