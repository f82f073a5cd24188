package version

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestDescribe(t *testing.T) {
	checkout := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: modified}}
	}
	tagged, untagged := debug.Module{Path: module, Version: "v1.2.3"}, debug.Module{Path: module, Version: "(devel)"}
	for name, tc := range map[string]struct {
		info          debug.BuildInfo
		release, want string
	}{
		"nothing recorded": {want: "Warren dev (go"},
		"go run":           {info: debug.BuildInfo{Main: untagged}, want: "Warren dev (go"},
		"go install":       {info: debug.BuildInfo{Main: tagged}, want: "Warren v1.2.3 (go"},
		"release":          {debug.BuildInfo{Main: tagged, Settings: checkout("false")}, "v2.0.0", "Warren v2.0.0 (commit 0123456789ab, go"},
		"edited checkout":  {info: debug.BuildInfo{Main: tagged, Settings: checkout("true")}, want: "Warren v1.2.3 (commit 0123456789ab, modified, go"},
		"embedded": {
			info: debug.BuildInfo{Main: debug.Module{Path: "example.com/shop", Version: "v9.0.0"}, Deps: []*debug.Module{&tagged}, Settings: checkout("true")},
			want: "Warren v1.2.3 (go",
		},
	} {
		if got := describe(&tc.info, tc.release).String(); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: %q does not start with %q", name, got, tc.want)
		}
	}
}
