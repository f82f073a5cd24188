package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"runtime"
)

// Why a sign-in fails.
var (
	ErrCredentials  = errors.New("wrong user name or password")
	ErrLoopbackOnly = errors.New("this user may sign in from the broker's own host only; create another user for remote access")
	ErrBusy         = errors.New("too many sign-ins are waiting; try again")
)

// verifier keeps slow hashes from costing clients that sign in often, and from
// starving the broker when wrong passwords flood in.
type verifier struct {
	secret []byte
	slots  chan struct{} // one for each hash that may be computed at once
}

func newVerifier() verifier {
	return verifier{[]byte(rand.Text()), make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/4))}
}

// proof stands for a password that has matched a hash. It is worthless outside
// this process.
func (v *verifier) proof(h PasswordHash, password string) []byte {
	mac := hmac.New(sha256.New, v.secret)
	mac.Write(h.Bytes)
	mac.Write([]byte(password))
	return mac.Sum(nil)
}

// SignIn checks a password, for a client that is on the broker's host or is not.
func (d *Directory) SignIn(ctx context.Context, name, password string, loopback bool) (User, error) {
	d.mu.RLock()
	a := d.accounts[name]
	var user User
	if a != nil {
		user = a.User
	}
	d.mu.RUnlock()
	if a == nil {
		return User{}, ErrCredentials
	}
	if err := d.verifier.verify(ctx, a, user.Password, password); err != nil {
		return User{}, err
	}
	return d.Admit(name, loopback)
}

// Admit returns a user whose identity has been established in another way.
func (d *Directory) Admit(name string, loopback bool) (User, error) {
	user, ok := d.User(name)
	switch {
	case !ok:
		return User{}, ErrCredentials
	case !loopback && user.LoopbackOnly:
		return User{}, ErrLoopbackOnly
	}
	return user, nil
}

func (v *verifier) verify(ctx context.Context, a *account, h PasswordHash, password string) error {
	if h.Algorithm != PBKDF2 {
		return outcome(h.matches(password))
	}
	proof := v.proof(h, password)
	if known, err := a.recall(proof); known {
		return err
	}
	// Each user waits with one attempt at a time, so a flood under one name
	// does not keep the others out.
	for _, turn := range []chan struct{}{a.turn, v.slots} {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return ErrBusy
		}
		if known, err := a.recall(proof); known {
			return err
		}
	}
	if !h.matches(password) {
		a.wrong.Store(&proof)
		return ErrCredentials
	}
	a.right.Store(&proof)
	return nil
}

func outcome(matched bool) error {
	if matched {
		return nil
	}
	return ErrCredentials
}

// recall answers for the latest right password, and for the latest wrong one,
// which a client with an outdated password sends again and again.
func (a *account) recall(proof []byte) (known bool, err error) {
	if right := a.right.Load(); right != nil && hmac.Equal(*right, proof) {
		return true, nil
	}
	wrong := a.wrong.Load()
	return wrong != nil && hmac.Equal(*wrong, proof), ErrCredentials
}
