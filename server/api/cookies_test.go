package api

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/auth"
)

func TestCookieExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jar, w, r := newCookieJar(Config{}), httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "https://broker.example/", nil)
		jar.issue(w, r, auth.User{Name: "u"})
		cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		if err != nil || !cookie.Secure {
			t.Fatalf("under TLS the cookie is %v, %v", cookie, err)
		}
		r.AddCookie(cookie)
		time.Sleep(cookieLife - time.Second)
		if _, ok := jar.holder(r); !ok {
			t.Error("the cookie has ended early")
		}
		time.Sleep(time.Second)
		if _, ok := jar.holder(r); ok {
			t.Error("the cookie has outlived its time")
		}
	})
}
