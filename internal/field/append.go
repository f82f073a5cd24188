package field

import "unicode/utf8"

// These build a table in memory that is reused: a name, then one value.

// AppendName starts a field. The name is at most [MaxName] bytes long.
func AppendName[S ~string | ~[]byte](t Table, name S) Table {
	return append(append(t, byte(len(name))), name...)
}

// AppendInt appends a 64-bit integer value.
func AppendInt(dst []byte, n int64) []byte { return be.AppendUint64(append(dst, tagInt64), uint64(n)) }

// AppendData appends a string if data is UTF-8, else a byte array, or void for nil.
func AppendData(dst, data []byte) []byte {
	switch {
	case data == nil:
		return append(dst, tagVoid)
	case utf8.Valid(data):
		return appendSized(dst, tagString, data)
	}
	return appendSized(dst, tagBytes, data)
}

// AppendArray appends an array of values that lie end to end.
func AppendArray(dst, items []byte) []byte { return appendSized(dst, tagArray, items) }

func appendSized[S ~string | ~[]byte](dst []byte, tag byte, s S) []byte {
	return append(be.AppendUint32(append(dst, tag), uint32(len(s))), s...)
}
