package server

import (
	"net"
	"os"
	"path/filepath"
)

// AdminSocket is the name, in the data directory, of the socket that serves the
// management API to the directory's owner with no sign-in.
const AdminSocket = "admin.sock"

// listenAsOwner opens the admin socket. A socket is born with the mode that the
// umask leaves, so it is made in a private directory and moved once it is private
// itself. The lock on the data directory makes whatever it replaces a leftover.
func (s *Server) listenAsOwner() (net.Listener, error) {
	path, private := filepath.Join(s.config.DataDir, AdminSocket), filepath.Join(s.config.DataDir, "admin.d")
	if err := os.RemoveAll(private); err != nil {
		return nil, err
	}
	if err := os.Mkdir(private, 0o700); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(private) }()
	born := filepath.Join(private, "so") // as long as path, since the length of both is limited
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: born, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	s.onClose(func() { _, _ = listener.Close(), os.Remove(path) })
	if err := os.Chmod(born, 0o600); err != nil {
		return nil, err
	}
	return listener, os.Rename(born, path)
}
