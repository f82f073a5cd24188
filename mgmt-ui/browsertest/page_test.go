// Package browsertest drives the management UI in headless Chromium.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
)

const patience = 20 * time.Second

// page is a browser with one tab. Anything that it writes to the console as an
// error fails the test, but for the failed requests that the test expects.
type page struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	expected []string
}

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1280, 1000),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	return ctx
}

// open loads the UI and signs in as guest.
func open(t *testing.T, root string) *page {
	t.Helper()
	p := &page{t: t, ctx: startBrowser(t)}
	p.expectFailure("api/whoami") // how the UI learns that nobody is signed in
	listening, stop := context.WithCancel(p.ctx)
	messages := chromedp.Console(listening)
	var reader sync.WaitGroup
	reader.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if (m.IsException() || m.Type == chromedp.ConsoleError) && !p.isExpected(m) {
				t.Errorf("console: %v (%s)", m, m.URL)
			}
		}
	})
	t.Cleanup(func() {
		stop()
		reader.Wait()
	})
	p.do(chromedp.Navigate(root))
	p.signIn("guest", "guest")
	p.see("Overview")
	return p
}

// expectFailure lets requests fail whose URL holds that text.
func (p *page) expectFailure(url string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expected = append(p.expected, url)
}

func (p *page) isExpected(m chromedp.ConsoleMessage) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return m.Source == "network" && slices.ContainsFunc(p.expected, func(url string) bool { return strings.Contains(m.URL, url) })
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// await returns the value of a JavaScript expression once that is truthy.
func await[T any](p *page, format string, args ...any) T {
	p.t.Helper()
	expression := fmt.Sprintf(format, args...)
	value, err := chromedp.Run(p.ctx, chromedp.Poll[T](expression,
		chromedp.WithPollingInterval(10*time.Millisecond), chromedp.WithPollingTimeout(patience)))
	if err != nil {
		text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		p.t.Fatalf("waiting for %s: %v\nThe page says:\n%s", expression, err, text)
	}
	return value
}

func (p *page) until(format string, args ...any) {
	p.t.Helper()
	await[bool](p, "Boolean(%s)", fmt.Sprintf(format, args...))
}

// seeIn waits until an element that the CSS selector matches shows the text.
func (p *page) seeIn(selector, text string) {
	p.t.Helper()
	p.until(`[...document.querySelectorAll(%q)].some(e => (e.innerText ?? e.textContent).includes(%q))`, selector, text)
}

func (p *page) see(text string) {
	p.t.Helper()
	p.seeIn("body", text)
}

// find is an expression for the element with that text or label, in the dialog if one is open.
func find(selector, name string) string {
	return fmt.Sprintf(`[...(document.querySelector("dialog") ?? document).querySelectorAll(%q)].find(e => !e.disabled &&
		e.checkVisibility() && [e.ariaLabel, e.labels?.[0]?.textContent, e.textContent].some(text => text?.trim().startsWith(%q)))`, selector, name)
}

// click uses the mouse on the control whose name begins so.
func (p *page) click(name string) {
	p.t.Helper()
	at := await[[2]float64](p, `(e => {
		e?.scrollIntoView({block: "center"});
		const box = e?.getClientRects()[0];
		return box && [box.x + box.width / 2, box.y + box.height / 2];
	})(%s)`, find("a, button, [type=checkbox]", name))
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

// fill types over what a field holds.
func (p *page) fill(label, text string) {
	p.t.Helper()
	p.until(`(e => e && (e.focus(), e.select(), true))(%s)`, find("input, textarea", label))
	p.do(chromedp.KeyEvent(text))
}

func (p *page) choose(label, value string) {
	p.t.Helper()
	p.until(`(e => e && (e.value = %q) === e.value &&
		["input", "change"].every(type => e.dispatchEvent(new Event(type, {bubbles: true}))))(%s)`, value, find("select", label))
}

// ask clicks a button and waits for its dialog.
func (p *page) ask(button string) {
	p.t.Helper()
	p.click(button)
	p.until(`document.querySelector("dialog[open]")`)
}

// submit confirms the dialog and waits until it has closed.
func (p *page) submit(button string) {
	p.t.Helper()
	p.click(button)
	p.until(`!document.querySelector("dialog")`)
}

// download clicks a button and returns the file that the browser saves.
func (p *page) download(button string) []byte {
	p.t.Helper()
	dir := p.t.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: "allowAndName", DownloadPath: dir, EventsEnabled: new(true)})
	check(p.t, err)
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	progress := chromedp.BrowserEvents(ctx, browser.DownloadProgress)
	p.click(button)
	for event, err := range progress {
		check(p.t, err)
		if event.State == "completed" {
			saved, err := os.ReadFile(filepath.Join(dir, event.GUID))
			check(p.t, err)
			return saved
		}
	}
	p.t.Fatal("nothing was downloaded")
	return nil
}

// visit goes to a view and waits for its heading.
func (p *page) visit(view, heading string) {
	p.t.Helper()
	p.until(`location.hash = %q`, "#/"+view)
	p.seeIn("h1", heading)
}

func (p *page) signIn(name, password string) {
	p.t.Helper()
	p.fill("Username", name)
	p.fill("Password", password)
	p.click("Sign in")
}

func (p *page) signOut() {
	p.t.Helper()
	p.click("Account")
	p.click("Sign out")
}
