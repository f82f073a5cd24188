package stream

// Accept checks one batch as a Kafka producer sent it, and returns what is to be
// stored, in pooled memory. That has the true largest time, and no envelopes,
// since a copied one would be stale and a forged one could name any user.
func Accept(data []byte, s *Settings, now int64) (Batch, error) {
	b, err := checkHeader(data, s)
	if err != nil {
		return nil, err
	}
	if b.codec() != uncompressed {
		inflating <- struct{}{}
		defer func() { <-inflating }()
	}
	maxTime, enveloped, err := b.checkRecords(s.Compact)
	if err != nil {
		return nil, err
	}
	if !enveloped {
		b = b.Clone()
	} else if b, err = b.withoutEnvelopes(); err != nil {
		return nil, err
	}
	switch {
	case s.AppendTime:
		b.setAppendTime(now)
	case b.maxTime() != maxTime:
		b.setInt64(atMaxTime, maxTime)
	default:
		return b, nil
	}
	return b.finish(), nil
}

func checkHeader(data []byte, s *Settings) (Batch, error) {
	b, whole := First(data)
	switch {
	case len(data) > atMagic && data[atMagic] != magic:
		return nil, refuse(ErrInvalid, "it has format %d, and only format %d is stored", data[atMagic], magic)
	case !whole:
		return nil, refuse(ErrCorrupt, "its length does not match the %d bytes that came", len(data))
	case s.MaxBatch >= 0 && int64(len(b)) > s.MaxBatch:
		return nil, refuse(ErrTooLarge, "its %d bytes are more than max.message.bytes, %d: raise that config of the topic, or send less at once", len(b), s.MaxBatch)
	case !b.intact():
		return nil, refuse(ErrCorrupt, "the checksum does not match")
	case len(b) < len(data):
		return nil, refuse(ErrInvalid, "a request can have only one for each partition")
	case b.Base() != 0:
		return nil, refuse(ErrInvalid, "its base offset is %d, not 0", b.Base())
	case b.count() <= 0 || b.count() != b.End():
		return nil, refuse(ErrInvalid, "it has %d records for %d offsets", b.count(), b.End())
	case b.attributes()&^codecMask != 0:
		return nil, refuse(ErrInvalid, "its attributes %#x mark it as transactional, or as written by a broker", b.attributes())
	case b.producer() >= 0 && (b.sequence() < 0 || b.epoch() < 0):
		return nil, refuse(ErrInvalid, "it has a producer id, but sequence %d and epoch %d", b.sequence(), b.epoch())
	}
	return b, nil
}

func (b Batch) checkRecords(needKeys bool) (maxTime int64, enveloped bool, err error) {
	records, err := b.Records()
	if err != nil {
		return 0, false, err
	}
	defer records.Close()
	var (
		r     Record
		count int64
	)
	for maxTime = noTime; records.Next(&r); count++ {
		hasEnvelope, wellFormed := r.Headers.check()
		switch {
		case !wellFormed:
			return 0, false, refuse(ErrInvalid, "the headers of record %d are malformed", count)
		case r.Offset != count:
			return 0, false, refuse(ErrInvalid, "record %d has the offset delta %d", count, r.Offset)
		case needKeys && r.Key == nil:
			return 0, false, refuse(ErrInvalid, "record %d has no key, which a compacted topic needs: give each record one", count)
		}
		maxTime, enveloped = max(maxTime, r.Time), enveloped || hasEnvelope
	}
	if records.bad {
		return 0, false, refuse(ErrInvalid, "record %d is malformed", count)
	} else if count != b.count() {
		return 0, false, refuse(ErrInvalid, "it announces %d records and has %d", b.count(), count)
	}
	return maxTime, enveloped, nil
}

func (h Headers) check() (enveloped, wellFormed bool) {
	p, count := parser{rest: h.data}, int64(0)
	for ; len(p.rest) > 0; count++ {
		name, _ := p.bytes(), p.bytes()
		if name == nil {
			return false, false
		}
		enveloped = enveloped || string(name) == envelopeHeader
	}
	return enveloped, !p.bad && count == h.count
}

func (b Batch) withoutEnvelopes() (Batch, error) {
	var kept Headers
	return b.rewrite(func(r *Record) bool {
		kept.reset()
		for name, value := range r.Headers.All {
			if string(name) != envelopeHeader {
				kept.Add(name, value)
			}
		}
		r.Headers = kept
		return true
	})
}
