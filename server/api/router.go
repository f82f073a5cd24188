package api

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/warren/warren/auth"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// guarded keeps other sites from using or framing what next serves.
func guarded(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		if err := protection.Check(r); err != nil {
			failure{http.StatusForbidden, "cross_origin", err.Error()}.write(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// underPrefix moves next to the path prefix. The probes also stay where they
// are, since whoever sends them does not come through the proxy.
func (a *API) underPrefix(next http.Handler) http.Handler {
	prefix := a.config.PathPrefix
	if prefix == "" {
		return next
	}
	stripped := http.StripPrefix(prefix, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch p := r.URL.Path; {
		case strings.HasPrefix(p, prefix+"/"):
			stripped.ServeHTTP(w, r)
		case p == "/healthz" || p == "/readyz":
			next.ServeHTTP(w, r)
		case p == prefix:
			redirect(w, "./"+path.Base(prefix)+"/")
		case p == "/":
			redirect(w, "."+prefix+"/")
		default:
			errNotFound.write(w, r)
		}
	})
}

// redirect leaves the location relative, which [http.Redirect] would not.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusFound)
}

// identifier says whose request it is.
type identifier func(*http.Request) (auth.User, error)

// router serves the routes, and leaves other paths outside /api/ to ui, if there is one.
func (a *API) router(routes []route, identify identifier, ui http.Handler) http.Handler {
	mux := chi.NewRouter()
	mux.Use(routeAsSent)
	for _, rt := range routes {
		mux.MethodFunc(rt.method, rt.path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			answer := &statusWriter{w, http.StatusOK}
			c := &call{API: a, w: answer, r: r, query: r.URL.Query()}
			c.claimed, _, _ = r.BasicAuth()
			err := c.serve(rt, identify)
			if err != nil {
				a.failureOf(err).write(answer, r)
			}
			c.audit(rt, answer.status, err)
		})
	}
	// chi takes a method that it does not know for a wrong one, whatever the path.
	unrouted := func(w http.ResponseWriter, r *http.Request) {
		switch allowed := allowedMethods(mux, r); {
		case allowed != nil:
			refuseMethod(w, r, allowed)
		case ui == nil || strings.HasPrefix(r.URL.Path, "/api/"):
			errNotFound.write(w, r)
		case r.Method != get && r.Method != head:
			refuseMethod(w, r, []string{get, head})
		default:
			ui.ServeHTTP(w, r)
		}
	}
	mux.NotFound(unrouted)
	mux.MethodNotAllowed(unrouted)
	return mux
}

// allowedMethods returns those that have a route at the path of a request.
func allowedMethods(mux *chi.Mux, r *http.Request) (allowed []string) {
	for _, method := range []string{get, head, put, post, del} {
		if mux.Match(chi.NewRouteContext(), routedAs(method), chi.RouteContext(r.Context()).RoutePath) {
			allowed = append(allowed, method)
		}
	}
	return allowed
}

// routedAs has GET's handlers answer HEAD, whose body net/http drops.
func routedAs(method string) string {
	if method == head {
		return get
	}
	return method
}

func refuseMethod(w http.ResponseWriter, r *http.Request, allowed []string) {
	list := strings.Join(allowed, ", ")
	w.Header().Set("Allow", list)
	failure{http.StatusMethodNotAllowed, "method_not_allowed", "this path takes only " + list + ": check the method, and that no name is missing from the path"}.write(w, r)
}

// routeAsSent has a path split before it is decoded, since names hold slashes.
func routeAsSent(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		routing := chi.RouteContext(r.Context())
		// EscapedPath alone would decode %2F in a path that also has, say, a bare '|'.
		routing.RoutePath = cmp.Or(strings.TrimSuffix(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), "/"), "/")
		routing.RouteMethod = routedAs(r.Method)
		next.ServeHTTP(w, r)
	})
}

// serve lets the call through to its handler, if its user may use the route.
func (c *call) serve(rt route, identify identifier) (err error) {
	if rt.access.tag != "" {
		if c.user, err = identify(c.r); err != nil {
			return err
		}
		if err := needTag(c.user, rt.access.tag); err != nil {
			return err
		}
	}
	params := chi.RouteContext(c.r.Context()).URLParams
	for i, key := range params.Keys {
		value, err := url.PathUnescape(params.Values[i])
		if err != nil || value == "" {
			return errNotFound
		}
		c.r.SetPathValue(key, value)
	}
	if name := c.param("vhost"); name != "" && rt.access.reach != nil {
		if c.vhost = c.broker.VHost(name); c.vhost == nil {
			return errNotFound
		}
		if !rt.access.reach(c, name) {
			return notAuthorised("access to vhost '%s' refused for user '%s'", name, c.user.Name)
		}
	}
	if strings.Count(c.query.Get("columns"), ",") >= maxColumns {
		return badRequest("columns: there are more than %d", maxColumns)
	}
	if rt.method == http.MethodDelete {
		if err := c.checkConditions(); err != nil {
			return err
		}
	}
	return rt.handle(c)
}
