package profile

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
	"cubby/internal/network/egress"
)

var someHosts = []string{"shop.test", "app.test", "id.test", "cdn.test", "thief.test"}

// reachedBy returns the hosts that a profile's forks may reach. A fenced profile's first generation may still choose any that is not denied.
func reachedBy(p core.Profile) []string {
	if p.Generations == 0 && p.IsFenced() {
		return allowedBy(core.Network{Deny: p.Network.Deny})
	}
	return allowedBy(p.Policy())
}

func allowedBy(network core.Network) []string {
	return slices.DeleteFunc(slices.Clone(someHosts), func(host string) bool { return !egress.NetworkAllows(network, "https://"+host) })
}

func anyHosts(t *rapid.T, label string) []string {
	if rapid.Bool().Draw(t, "leave out "+label) {
		return nil
	}
	return append([]string{}, rapid.SliceOfN(rapid.SampledFrom(someHosts), 0, 2).Draw(t, label)...)
}

// anyEdit returns a profile's settings after a PUT or a PATCH, and the hosts that the edit names or opens.
func anyEdit(t *rapid.T, stored core.ProfileSettings) (edited core.ProfileSettings, named []string) {
	rarely := func(label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 7 }
	change := core.Network{Allow: anyHosts(t, "allow"), AllowAlso: anyHosts(t, "allow_also"), Deny: anyHosts(t, "deny")}
	change.Open = change.Allow == nil && rarely("open")
	change.ReportOnly = !change.Open && rarely("report_only")
	named = slices.Concat(change.Allow, change.AllowAlso)
	if change.Open || change.ReportOnly {
		named = slices.Clone(someHosts)
	}

	if rapid.Bool().Draw(t, "PUT") {
		edited.Network = stored.Network.StartedOver(change)
	} else {
		edited = stored
		edited.Network = stored.Network.Amended(change)
	}
	for _, page := range []*string{&edited.StartURL, &edited.Check.URL, &edited.Check.LoginURL, &edited.FormOrigin} {
		if rarely("name a page") {
			host := rapid.SampledFrom(someHosts).Draw(t, "its host")
			*page = "https://" + host + rapid.SampledFrom([]string{"/a", "/b"}).Draw(t, "its path")
			named = append(named, host)
		}
	}
	edited.Method = rapid.SampledFrom([]core.LoginMethod{core.ByForm, core.ByScript, core.ByCookies}).Draw(t, "method")
	return edited, named
}

// commitAny adds a generation whose login and pages have connected to any hosts that they could.
func commitAny(t *rapid.T, p *core.Profile) {
	d := draft{pageHosts: egress.AllowedEntries(pageNetwork(*p), anyHosts(t, "pages")), loginHosts: anyHosts(t, "login")}
	d.Source = rapid.SampledFrom([]core.LoginSource{core.FromLogin, core.FromImport, core.FromRebuild}).Draw(t, "source")
	p.Generations++
	p.Used = withHostsOf(d, *p, p.ProfileSettings)
}

func TestNoEditOrLoginWidensAProfileUnlessItSaysOpenOrNamesTheHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p core.Profile
		p.ProfileSettings, _ = anyEdit(t, core.ProfileSettings{})
		for range 20 {
			before := p
			var named []string
			if rapid.Bool().Draw(t, "edit") {
				var edited core.ProfileSettings
				edited, named = anyEdit(t, p.ProfileSettings)
				changeSettings(&p, edited)
			} else {
				commitAny(t, &p)
			}
			for _, host := range reachedBy(p) {
				if !slices.Contains(reachedBy(before), host) && !slices.Contains(named, host) {
					t.Fatalf("it now reaches %s, which the step did not name: %+v became %+v", host, before.Policy(), p.Policy())
				}
			}
		}
	})
}
