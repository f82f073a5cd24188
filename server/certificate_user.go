package server

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
)

// NamePart is a part of a certificate that can name a user.
type NamePart int

// The parts.
const (
	DistinguishedName NamePart = iota // the whole subject, as in RFC 4514
	CommonName
	DNSName // this and the rest are subject alternative names
	EmailAddress
	IPAddress
	URI
)

// CertificateUser says which user a client certificate stands for.
type CertificateUser struct {
	From  NamePart
	Index uint8 // among the alternative names of that type
}

// name returns "" for a certificate that lacks the part.
func (c CertificateUser) name(cert *x509.Certificate) string {
	switch c.From {
	case DistinguishedName:
		var subject pkix.RDNSequence // cert.Subject has lost the order
		if _, err := asn1.Unmarshal(cert.RawSubject, &subject); err == nil {
			return subject.String()
		}
	case CommonName:
		return cert.Subject.CommonName
	case DNSName:
		return nth(cert.DNSNames, c.Index)
	case EmailAddress:
		return nth(cert.EmailAddresses, c.Index)
	case IPAddress:
		return nth(cert.IPAddresses, c.Index)
	case URI:
		return nth(cert.URIs, c.Index)
	}
	return ""
}

func nth[T any](names []T, index uint8) string {
	if int(index) >= len(names) {
		return ""
	}
	return fmt.Sprint(names[index])
}
