package cluster

import (
	"context"
	"fmt"
	"log/slog"
)

// raftLogger passes Raft's account of its steps on at level debug, and its complaints as such.
type raftLogger struct{ *slog.Logger }

func (l raftLogger) at(level slog.Level, format string, v ...any) {
	if l.Enabled(context.Background(), level) {
		l.Log(context.Background(), level, "raft: "+fmt.Sprintf(format, v...))
	}
}

func (l raftLogger) Debug(...any)                     {}
func (l raftLogger) Debugf(string, ...any)            {}
func (l raftLogger) Info(v ...any)                    { l.Infof("%v", v) }
func (l raftLogger) Infof(format string, v ...any)    { l.at(slog.LevelDebug, format, v...) }
func (l raftLogger) Warning(v ...any)                 { l.Warningf("%v", v) }
func (l raftLogger) Warningf(format string, v ...any) { l.at(slog.LevelInfo, format, v...) }
func (l raftLogger) Error(v ...any)                   { l.Errorf("%v", v) }
func (l raftLogger) Errorf(format string, v ...any)   { l.at(slog.LevelError, format, v...) }
func (l raftLogger) Fatal(v ...any)                   { l.Panic(v...) }
func (l raftLogger) Fatalf(format string, v ...any)   { l.Panicf(format, v...) }
func (l raftLogger) Panic(v ...any)                   { panic(fmt.Sprint(v...)) }
func (l raftLogger) Panicf(format string, v ...any)   { panic(fmt.Sprintf(format, v...)) }
