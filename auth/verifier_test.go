package auth

import (
	"context"
	"errors"
	"sync"
	"testing"
)

var slowHash = sync.OnceValue(func() PasswordHash { return HashPassword(PBKDF2, "secret") })

// signInWithoutHashing signs in while every slot is taken, so that whatever needs
// a slow hash ends with ErrBusy.
func signInWithoutHashing(d *Directory, name, password string, loopback bool) error {
	for range cap(d.verifier.slots) {
		d.verifier.slots <- struct{}{}
		defer func() { <-d.verifier.slots }()
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := d.SignIn(ctx, name, password, loopback)
	return err
}

func want(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestVerifiedPasswordIsRememberedUntilItChanges(t *testing.T) {
	t.Parallel()
	d := NewDirectory()
	d.PutUser(User{Name: "app", Password: slowHash()})
	want(t, "at first", signInWithoutHashing(d, "app", "secret", false), ErrBusy)
	_, err := d.SignIn(t.Context(), "app", "secret", false)
	want(t, "with a free slot", err, nil)
	want(t, "again", signInWithoutHashing(d, "app", "secret", false), nil)
	want(t, "another password", signInWithoutHashing(d, "app", "guess", false), ErrBusy)

	d.PutUser(User{Name: "app", Password: PasswordHash{PBKDF2, make([]byte, len(slowHash().Bytes))}})
	want(t, "after a change", signInWithoutHashing(d, "app", "secret", false), ErrBusy)
}

func TestFailuresCostTheSameWhoeverExists(t *testing.T) {
	t.Parallel()
	d := NewDirectory()
	d.PutUser(User{Name: "imported", Password: HashPassword(SHA256, "secret")})
	want(t, "while no hash is slow", signInWithoutHashing(d, "nobody", "guess", false), ErrCredentials)

	d.PutUser(User{Name: "app", Password: slowHash()})
	d.PutUser(User{Name: "certified"})
	for _, name := range []string{"app", "imported", "certified", "nobody"} {
		want(t, name+" needs a hash", signInWithoutHashing(d, name, "guess", false), ErrBusy)
	}
	for _, name := range []string{"app", "nobody"} {
		_, err := d.SignIn(t.Context(), name, "guess", false)
		want(t, name, err, ErrCredentials)
		want(t, name+" again", signInWithoutHashing(d, name, "guess", false), ErrCredentials)
	}
	want(t, "a right password with a quick hash", signInWithoutHashing(d, "imported", "secret", false), nil)
}

func TestLoopbackRefusalSaysNothingOfThePassword(t *testing.T) {
	d := NewDirectory()
	d.PutUser(User{Name: "guest", Password: HashPassword(SHA256, "secret"), LoopbackOnly: true})
	for _, password := range []string{"secret", "guess"} {
		want(t, password, signInWithoutHashing(d, "guest", password, false), ErrLoopbackOnly)
	}
	_, err := d.Admit("guest", false)
	want(t, "a certificate", err, ErrLoopbackOnly)
}
