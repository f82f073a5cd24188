package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"runtime"
	"sync/atomic"
	"time"
)

// maxWait is how long a sign-in waits for its turn at a slow hash.
const maxWait = 10 * time.Second

// verifier keeps slow hashes from costing clients that sign in often, from
// starving the broker when wrong passwords flood in, and from showing by their
// time which users exist.
type verifier struct {
	secret []byte
	slots  chan struct{} // one for each hash that may be computed at once

	// disguise is set once any user has a slow hash. Names without one then share
	// the decoys, which are few so that made-up names cannot crowd out real ones.
	disguise atomic.Bool
	decoys   [4]*attempts
}

// attempts is the sign-ins under one name.
type attempts struct {
	turn         chan struct{}
	right, wrong atomic.Pointer[[]byte] // the latest proofs
}

func newAttempts() *attempts { return &attempts{turn: make(chan struct{}, 1)} }

func newVerifier() *verifier {
	v := &verifier{secret: []byte(rand.Text()), slots: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/4))}
	for i := range v.decoys {
		v.decoys[i] = newAttempts()
	}
	return v
}

// proof stands for a password that has been tried on a hash. It is worthless
// outside this process.
func (v *verifier) proof(hash []byte, password string) []byte {
	mac := hmac.New(sha256.New, v.secret)
	mac.Write(hash)
	mac.Write([]byte(password))
	return mac.Sum(nil)
}

// verify checks a password. For an unknown name, a is nil and h is empty.
func (v *verifier) verify(ctx context.Context, a *attempts, name string, h PasswordHash, password string) error {
	switch {
	case h.Algorithm == PBKDF2 && len(h.Bytes) > 0:
		return v.verifySlowly(ctx, a, h, password)
	case h.Matches(password):
		return nil
	case !v.disguise.Load():
		return ErrCredentials
	}
	// This hash is too short for any password to match.
	decoy := PasswordHash{PBKDF2, v.proof(nil, name)}
	return v.verifySlowly(ctx, v.decoys[int(decoy.Bytes[0])%len(v.decoys)], decoy, password)
}

func (v *verifier) verifySlowly(ctx context.Context, a *attempts, h PasswordHash, password string) error {
	proof := v.proof(h.Bytes, password)
	if known, err := a.recall(proof); known {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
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
	if !h.Matches(password) {
		a.wrong.Store(&proof)
		return ErrCredentials
	}
	a.right.Store(&proof)
	return nil
}

// recall answers for the latest right password, and for the latest wrong one,
// which a client with an outdated password sends again and again.
func (a *attempts) recall(proof []byte) (known bool, err error) {
	if right := a.right.Load(); right != nil && hmac.Equal(*right, proof) {
		return true, nil
	}
	wrong := a.wrong.Load()
	return wrong != nil && hmac.Equal(*wrong, proof), ErrCredentials
}
