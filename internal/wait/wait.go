// Package wait has the ways to wait that end with a context.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d, and reports false if ctx has ended by then.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
