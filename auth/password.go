package auth

import (
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"hash"
)

// Algorithm is a way to hash passwords, by its name in definitions files.
type Algorithm string

// The algorithms. All but PBKDF2 are RabbitMQ's: one round over a 4-byte salt
// and the password.
const (
	PBKDF2 Algorithm = "warren_password_hashing_pbkdf2_sha256"
	SHA256 Algorithm = "rabbit_password_hashing_sha256"
	SHA512 Algorithm = "rabbit_password_hashing_sha512"
	MD5    Algorithm = "rabbit_password_hashing_md5"
)

// pbkdf2Rounds is part of what the name PBKDF2 means, since hashes do not store it.
const pbkdf2Rounds = 600_000

var algorithms = map[Algorithm]struct {
	saltSize int
	digest   func() hash.Hash
}{PBKDF2: {16, sha256.New}, SHA256: {4, sha256.New}, SHA512: {4, sha512.New}, MD5: {4, md5.New}}

// Check returns an error if the algorithm is unknown.
func (a Algorithm) Check() error {
	if _, ok := algorithms[a]; !ok {
		return fmt.Errorf("unknown hashing algorithm '%s'; expected %s, %s, %s or %s", a, PBKDF2, SHA256, SHA512, MD5)
	}
	return nil
}

// PasswordHash is a salt followed by a digest. An empty one admits nobody.
type PasswordHash struct {
	Algorithm Algorithm
	Bytes     []byte
}

// HashPassword hashes a password with a known algorithm and a new salt.
func HashPassword(a Algorithm, password string) PasswordHash {
	salt := make([]byte, algorithms[a].saltSize)
	_, _ = rand.Read(salt) // it never fails
	return PasswordHash{a, append(salt, a.digest(salt, password)...)}
}

func (a Algorithm) digest(salt []byte, password string) []byte {
	if a == PBKDF2 {
		key, _ := pbkdf2.Key(sha256.New, password, salt, pbkdf2Rounds, sha256.Size) // only other sizes can fail
		return key
	}
	h := algorithms[a].digest()
	h.Write(salt)
	h.Write([]byte(password))
	return h.Sum(nil)
}

// Matches reports whether h is a hash of the password. Sign-ins go through
// [Directory.SignIn], which bounds the work.
func (h PasswordHash) Matches(password string) bool {
	a, known := algorithms[h.Algorithm]
	if !known || len(h.Bytes) <= a.saltSize || password == "" {
		return false
	}
	return subtle.ConstantTimeCompare(h.Bytes[a.saltSize:], h.Algorithm.digest(h.Bytes[:a.saltSize], password)) == 1
}
