package field

import (
	"bytes"
	"encoding/json"
	"testing"
)

func TestJSONRoundTrip(t *testing.T) {
	for given, want := range map[string]string{
		`{"b": [1, 2.5, "x", null, {"c": true}], "a": 6e4}`: `{"a":60000,"b":[1,2.5,"x",null,{"c":true}]}`,
		`{"big": 9007199254740993, "": {}, "e": []}`:        `{"":{},"big":9007199254740993,"e":[]}`,
		`null`: `{}`,
		`[]`:   `{}`,
	} {
		var table Table
		if err := json.Unmarshal([]byte(given), &table); err != nil {
			t.Fatalf("%s: %v", given, err)
		}
		if got, err := json.Marshal(table); err != nil || string(got) != want {
			t.Errorf("%s became %s, want %s: %v", given, got, want, err)
		}
	}
}

func TestEqualIgnoresWidthAndOrder(t *testing.T) {
	narrow := Table(nil).Append("a", Value{'b', 0xff}).Append("b", Array(Value{'u', 0, 7}))
	wide := Table(nil).Append("b", Array(Int(7))).Append("a", Int(-1))
	if !Nested(narrow).Equal(Nested(wide)) {
		t.Errorf("%v differs from %v", Nested(narrow), Nested(wide))
	}
	if other := wide.With("a", Value{'B', 0xff}); Nested(narrow).Equal(Nested(other)) {
		t.Errorf("%v equals %v", Nested(narrow), Nested(other))
	}
}

// Whatever passes the check can be read, compared and shown.
func FuzzCheck(f *testing.F) {
	inner := Table(nil).Append("f", Float(1.5)).Append("d", Value{'D', 2, 0, 0, 1, 0}).Append("L", Value{'L', 0, 0, 0, 0, 0, 0, 0, 1})
	f.Add([]byte(Table(nil).Append("s", String("x")).Append("a", Array(Bool(true), Void(), Nested(inner)))))
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Check(bytes.Clone(data))
		if err != nil {
			return
		}
		canonical, err := Check(table.Canonical())
		if err != nil || !Nested(table).Equal(Nested(canonical)) {
			t.Fatalf("the canonical form differs: %v", err)
		}
		if !bytes.Equal(table.Without(), table) {
			t.Fatal("a copy differs")
		}
		if text, _ := table.MarshalJSON(); !json.Valid(text) {
			t.Fatalf("not JSON: %s", text)
		}
	})
}
