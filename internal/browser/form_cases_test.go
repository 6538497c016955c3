//go:build unix

package browser

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"cubby/internal/core"
)

const (
	userInput     = `<input name=user>`
	passwordInput = `<input name=pw type=password>`
	logInButton   = `<button>Log in</button>`
	codeInput     = `<input name=otp autocomplete=one-time-code><button>Verify</button>`
	// sendScript posts the fields with these ids, as a single-page app does, and goes to the application.
	sendScript = `<script>const send = (...ids) => fetch("/in", {method: "POST",
		body: new URLSearchParams(ids.map((id) => [id, document.getElementById(id).value]))}).then(() => location = "/home")</script>`

	gotLogin    = "/in pw=" + testPassword + " user=" + testUser
	gotUser     = "/user user=" + testUser
	gotPassword = "/in pw=" + testPassword
	gotCode     = "/code otp=" + testCode
)

var (
	loginForm    = post("/in", userInput+passwordInput+logInButton)
	userForm     = `<h1>Sign in</h1>` + post("/user", userInput+`<button>Next</button>`)
	passwordForm = `<h1>Enter password</h1>` + post("/in", passwordInput+`<button>Next</button>`)
	signUpForm   = post("/join", `<input name=email type=email><input name=password type=password>
		<button>Create account</button>`)
	changePasswordForm = post("/change", `<label>Current password <input type=password name=a></label>
		<label>New password <input type=password name=b></label><button>Change password</button>`)
	consentPage = `<h1>Authorize</h1><p>Notes wants to access your account. See its terms of service.</p>` +
		post("/consent", `<button name=a value=no>Deny</button><button name=a value=yes>Allow</button>`)
)

type pages = map[string]string

func post(action, inside string) string {
	return `<form method=post action="` + action + `">` + inside + `</form>`
}

// logsIn is a case whose page must send the user and the password, and nothing else.
func logsIn(name, page string, more ...pages) loginCase {
	all := pages{"/": page, "/in": "-> /home"}
	for _, each := range more {
		maps.Copy(all, each)
	}
	return loginCase{name: name, pages: all, received: []string{gotLogin}}
}

// afterPassword is a case with a plain form, which leads to another page of the application's host.
func afterPassword(name, page, outcome string, received ...string) loginCase {
	all := pages{"/": loginForm, "/in": "-> /next", "/next": page, "/code": "-> /home", "/on": "-> /home"}
	return loginCase{name: name, pages: all, outcome: outcome, received: append([]string{gotLogin}, received...)}
}

// atProvider is a case whose application sends the tab to a provider's plain form, which leads to a page there.
func atProvider(name, page, outcome string, received ...string) loginCase {
	c := afterPassword(name, page, outcome, received...)
	return c.with(pages{"/": "-> {id}/start", "/start": loginForm, "/on": "-> {app}/home", "/consent": "-> {app}/home"})
}

func (c loginCase) with(more pages) loginCase {
	maps.Copy(c.pages, more)
	return c
}

func (c loginCase) saying(part string) loginCase { c.says = part; return c }

func (c loginCase) sendsAt(address string) loginCase { c.sendingAt = address; return c }

func (c loginCase) using(change func(*Form)) loginCase { c.change = change; return c }

func (c loginCase) receiving(posts ...string) loginCase { c.received = posts; return c }

func (c loginCase) ending(outcome string) loginCase { c.outcome = outcome; return c }

func (c loginCase) asking(request CodeRequest) loginCase { c.asked = &request; return c }

func numberedBoxes(attributes string) string {
	var boxes strings.Builder
	for i := range 6 {
		fmt.Fprintf(&boxes, `<input id=d%d name=otp %s>`, i, attributes)
	}
	return boxes.String()
}

var pageCases = []loginCase{
	logsIn("plain", loginForm).sendsAt("{app}/"),
	logsIn("password only", passwordForm).receiving(gotPassword),
	logsIn("no button", post("/in", passwordInput)).receiving(gotPassword),
	logsIn("selectors", post("/in", `<input name=user id=a><input name=x><input name=pw id=b>
		<i id=c onclick="parentNode.submit()">o</i>`)).
		using(func(f *Form) { f.Selectors = Selectors{User: "#a", Password: "#b", Submit: "#c"} }),
	logsIn("modal cookie notice", loginForm+
		`<dialog id=d>We use cookies. <button onclick="fetch('/all', {method: 'POST'})">Accept all</button>
		<button onclick="d.close()">Only necessary</button></dialog><script>d.showModal()</script>`),
	logsIn("focus trap", loginForm+`<div id=o style="position: fixed; inset: 0">News <input id=n name=newsletter></div>
		<script>addEventListener("focusin", () => n.focus())</script>`),
	logsIn("div for a button", `<input id=user><input id=pw type=password><div onclick="send('user', 'pw')">Let me in</div>`+
		sendScript),
	logsIn("span with a listener", `<h1>Log in</h1><input id=user><input id=pw type=password><span id=s>Log in</span>`+sendScript+
		`<script>s.addEventListener("click", () => send("user", "pw"))</script>`),
	logsIn("only Enter works", `<input id=user><input id=pw type=password onkeydown="event.key == 'Enter' && send('user', 'pw')">`+
		logInButton+sendScript),
	logsIn("read-only until focus", post("/in", `<input name=user readonly onfocus="readOnly = false">
		<input name=pw type=password readonly onfocus="readOnly = false">`+logInButton)),
	logsIn("disabled until a key", post("/in", userInput+`<input name=pw type=password onkeyup="b.disabled = !event.isTrusted">
		<button id=b disabled>Log in</button>`)),
	logsIn("decoys", post("/in", `<input name=email style="position: absolute; left: -9999px">
		<input name=p1 type=password style="opacity: 0">`+userInput+`<input name=login tabindex=-1>
		<div style="height: 0; overflow: hidden"><input name=username><input name=p2 type=password></div>`+passwordInput+logInButton)),
	logsIn("text that turns into a password", post("/in", userInput+
		`<input name=pw placeholder=Password onfocus="type = 'password'">`+logInButton)),
	logsIn("stand-in for the password", post("/in", userInput+
		`<input placeholder=Password onfocus="hidden = true; pw.hidden = false">
		<input name=pw type=password hidden>`+logInButton)),
	logsIn("masked text", post("/in", userInput+`<input name=pw style="-webkit-text-security: disc">`+logInButton)),
	logsIn("form behind a button", `<h1>Shop</h1><button onclick="f.hidden = false">Log in</button><div id=f hidden>`+
		loginForm+`</div>`),
	logsIn("form behind a link", `<h1>Wiki</h1><a href="/register">Register</a> <a href="/login">Sign in</a>
		<footer>`+post("/news", `<input type=email name=email><button>Subscribe</button>`)+`</footer>`, pages{"/login": loginForm}),
	logsIn("late form", `<div id=f hidden>`+loginForm+`</div><script>setTimeout(() => f.hidden = false, 1500)</script>`),
	logsIn("user wiped", post("/in", userInput+
		`<input name=pw type=password oninput="user.outerHTML = '<input name=user>'">`+logInButton)),
	logsIn("beside a sign-up form", signUpForm+loginForm),
	logsIn("beside social buttons", `<a href="{id}/x">Sign in with Acme</a>`+
		post("/in", userInput+passwordInput+`<button formaction=/social>Continue with Acme</button>`+logInButton)),
	logsIn("closed shadow root", `<div><template shadowrootmode=closed>`+loginForm+`</template></div>`),
	logsIn("open shadow roots", `<x-a id=user><template shadowrootmode=open>
		<input name=user oninput="getRootNode().host.value = value"></template></x-a>
		<x-a id=pw><template shadowrootmode=open><input type=password oninput="getRootNode().host.value = value"></template></x-a>
		<x-b onclick="send('user', 'pw')"><template shadowrootmode=open><button><slot></slot></button></template>Log in</x-b>`+
		sendScript),
	logsIn("German", `<h1>Laden</h1><a href="/k">Anmelden</a>`, pages{"/k": post("/in", userInput+passwordInput+
		`<label><input type=checkbox name=r> Angemeldet bleiben</label><button formaction=/x>Abbrechen</button>
			<button>Weiter</button>`)}).
		receiving("/in pw=" + testPassword + " r=on user=" + testUser),
	logsIn("French", `<h1>Connexion</h1>`+post("/user", `<input name=u placeholder=Identifiant><button>Suivant</button>`),
		pages{"/user": passwordForm}).receiving("/user u="+testUser, gotPassword),
	logsIn("frame of a sibling host", `<iframe src="{sibling}/f"></iframe>`,
		pages{"/f": loginForm, "/in": `<script>top.location = "{app}/home"</script>`}).sendsAt("{sibling}/f"),
	logsIn("frame in another process", `<iframe src="{id}/f"></iframe>`,
		pages{"/f": loginForm, "/in": `<script>top.location = "{app}/home"</script>`}).sendsAt("{id}/f"),
	logsIn("landing page with a login's words", loginForm, pages{"/home": `<h1>Orders</h1><a href="/logout">Log out</a>
		<p>Check your email for the invoice. Approve the request on your phone. Please accept our terms. No CAPTCHA here.</p>
		<input type=search name=q>` + post("/x", `<input name=code><button>Continue</button>`) + changePasswordForm +
		post("/x", `<button>Allow</button><button>Not now</button><button>Sign in with Acme</button>`)}),
	logsIn("landing page to change the password", loginForm, pages{"/home": `<h1>Change password</h1>` + changePasswordForm}),
}

var codeCases = []loginCase{
	afterPassword("code from an app", `<h1>Two-factor authentication</h1><p>Enter the code from your authenticator app.</p>`+
		post("/code", `<label><input type=checkbox name=t> Trust this device</label>`+codeInput), "", gotCode+" t=on").
		asking(CodeRequest{URL: "{app}/next", Prompt: "Enter the code from your authenticator app."}),
	afterPassword("Spanish code by SMS", `<h1>Verificación</h1><p>Te hemos enviado un código por SMS.</p>`+
		post("/code", `<input name=c><button>Enviar</button>`), "", "/code c="+testCode).
		asking(CodeRequest{URL: "{app}/next", Sent: true, Prompt: "Te hemos enviado un código por SMS."}),
	afterPassword("boxes that move the focus", `<h1>Verify</h1><p>Enter the 6-digit code</p>`+
		post("/code", strings.ReplaceAll(numberedBoxes(`style="width: 2em" oninput="nextElementSibling.focus()"`), "otp", "n")+
			`<button>OK</button>`),
		"", "/code n="+testCode),
	afterPassword("boxes that submit themselves", post("/code", numberedBoxes(`maxlength=1 oninput="id == 'd5' && form.submit()"`)+
		`<button>Verify</button>`), "", "/code otp=AB1CD2").
		using(func(f *Form) { f.Code = func(context.Context, CodeRequest) (string, error) { return "AB1-CD2", nil } }),
	logsIn("code beside the password", post("/in", userInput+passwordInput+codeInput)).
		receiving("/in otp=" + testCode + " pw=" + testPassword + " user=" + testUser),
	logsIn("e-mailed code alone", loginForm+`<a href="/mail">Send me a sign-in code</a>`, pages{
		"/mail": userForm, "/user": `<h1>Check your email</h1><p>We sent you a code.</p>` + post("/code", codeInput),
		"/code": "-> /home",
	}).using(func(f *Form) { f.Password = "" }).receiving(gotUser, gotCode),
	logsIn("password in place of a code", userForm, pages{
		"/user": `<h1>Enter the code</h1>` + post("/code", codeInput) + `<a href="/pw">Use your password instead</a>`,
		"/pw":   passwordForm,
	}).receiving(gotUser, gotPassword),
	afterPassword("code in place of a key", `<h1>Two-factor authentication</h1><p>Insert your security key.</p>
		<a href="/app">Use a code from your phone</a>`, "", gotCode).with(pages{"/app": post("/code", codeInput)}),
	logsIn("steps on one page", `<main id=m></main><script>
		const ask = (html) => new Promise((done) => {
			m.innerHTML = "<form>" + html + "<button>Continue</button></form>";
			m.firstChild.onsubmit = (e) => (e.preventDefault(), done([...m.querySelectorAll("input")].map((i) => i.value).join("")));
		});
		(async () => {
			const user = await ask("<input type=search name=q><input name=username>"), pw = await ask("<input type=password>");
			const otp = await ask("<input maxlength=1>".repeat(6));
			await fetch("/in", {method: "POST", body: new URLSearchParams({user, pw, otp})});
			location = "/home";
		})()</script>`).receiving("/in otp=" + testCode + " pw=" + testPassword + " user=" + testUser),
}

var providerCases = []loginCase{
	logsIn("whole single sign-on", `<h1>Notes</h1><a href="/go">Continue with SSO</a>`, pages{
		"/go": "-> {id}/start", "/start": userForm, "/user": passwordForm,
		"/in": `<h1>Set up a passkey</h1>` + post("/offer", `<button name=a value=yes>Continue</button>
			<button name=a value=no>Not now</button>`),
		"/offer": `<h1>Stay signed in?</h1>` + post("/stay", `<button name=a value=no>No</button>
			<button name=a value=yes>Yes</button>`),
		"/stay":    consentPage,
		"/consent": post("{app}/acs", `<input type=hidden name=SAMLResponse value=x>`) + `<script>document.forms[0].submit()</script>`,
		"/acs":     "-> /home",
	}).sendsAt("{id}/user").receiving(gotUser, gotPassword, "/offer a=no", "/stay a=yes", "/consent a=yes", "/acs SAMLResponse=x"),
	logsIn("provider in a window", `<h1>Notes</h1><button onclick="open('{id}/start', 'w', 'popup')">Sign in with Acme</button>
		<script>onmessage = () => location = "/home"</script>`,
		pages{"/start": loginForm, "/in": `<script>opener.postMessage("", "*"); close()</script>`}).sendsAt("{id}/start"),
	logsIn("user at both hosts", userForm, pages{"/user": "-> {id}/start", "/start": strings.Replace(userForm, "/user", "/again", 1),
		"/again": passwordForm, "/in": "-> {app}/home"}).receiving(gotUser, "/again user="+testUser, gotPassword),
	logsIn("provider that needs nothing", `<h1>Notes</h1><a href="/go">Log in</a>`, pages{"/go": "-> {id}/back",
		"/back": "-> {app}/home",
		"/home": "<h1>Notes of Ann</h1>"}).receiving(),
	logsIn("provider among several", `<h1>Sign in</h1><a href="{other}/x">Sign in with Other</a>
		<a href="{id}/start">Sign in with Acme</a>`,
		pages{"/start": loginForm, "/in": "-> {app}/home"}),
	atProvider("consent alone", "", "").with(pages{"/start": consentPage}).receiving("/consent a=yes"),
	atProvider("plain continue", `<h1>Notes</h1>`+post("/on", `<button name=a value=no>Cancel</button>
		<button>Yes, continue</button>`), "", "/on"),
	atProvider("slow provider", `Redirecting<script>setTimeout(() => location = "{app}/home", 1500)</script>`, ""),
	atProvider("named account", "", "").with(pages{"/start": `<h1>Choose an account</h1>` + post("/on",
		`<button name=a value=joann>jo`+testUser+`</button><button name=a value=ann>Ann<br>`+testUser+`</button>`)}).
		receiving("/on a=ann"),
	atProvider("another account", "-> {app}/home", "").with(pages{"/form": loginForm,
		"/start": `<h1>Pick an account</h1>` + post("/on", `<button>bob@example.test</button>`) +
			`<a href="/form">Use another account</a>`}),
	atProvider("landing page after consent", "", "").receiving("/consent a=yes").
		with(pages{"/start": consentPage, "/home": `<h1>Settings</h1>` + post("/x", `<button>Sign in with Acme</button>`)}),
	afterPassword("consent on the same host", consentPage, "", "/consent a=yes").with(pages{"/consent": "-> /home"}),
	afterPassword("approval that comes", `<h1>Approve the sign-in</h1>
		<script>setTimeout(() => location = "/home", 2500)</script>`, ""),
}

const siteIsDown = string(core.CodeSiteUnavailable)

var failureCases = []loginCase{
	afterPassword("wrong password", `<p role=alert>s3cret &amp; &lt;more> is<br>wrong</p>`+loginForm, "refused password").
		saying("says: *** is wrong"),
	logsIn("wrong password on one page", `<input id=user><input id=pw type=password><p id=e role=alert></p>
		<button onclick="fetch('/in', {method: 'POST', body: new URLSearchParams({user: user.value, pw: pw.value})})
		.then(() => e.textContent = 'No')">Log in</button>`, pages{"/in": "401 "}).ending("refused password"),
	logsIn("wrong password in a frame", `<iframe src="{id}/f"></iframe>`, pages{"/f": loginForm, "/in": loginForm}).
		ending("refused password"),
	logsIn("wrong user", userForm, pages{"/user": `<p class=error>No such user</p>` + userForm}).receiving(gotUser).
		ending("refused user"),
	afterPassword("wrong code", post("/code", codeInput), "refused code", gotCode).with(pages{"/code": post("/code", codeInput)}),
	afterPassword("no code to give", post("/code", codeInput), "nobody answered").
		using(func(f *Form) {
			f.Code = func(context.Context, CodeRequest) (string, error) { return "", errors.New("nobody answered") }
		}),
	afterPassword("site down", "503 Later", siteIsDown),
	logsIn("API out of reach", `<input id=user><input id=pw type=password>
		<button onclick="fetch('http://api.invalid/in', {method: 'POST', body: pw.value})">Log in</button>`).receiving().
		ending(siteIsDown),
	logsIn("bad selector", loginForm).using(func(f *Form) { f.Selectors.Code = "][" }).receiving().
		ending(string(core.CodeInvalid)),
	logsIn("nothing to do", `<h1>Notes</h1>`+post("/x", `<button>Continue</button>`)).receiving().ending("step no form").
		saying(`(heading "Notes"; buttons "Continue")`),
	logsIn("button that sends nothing", `<input id=user><input id=pw type=password>`+logInButton).receiving().ending("step submit"),
	logsIn("field that keeps nothing", post("/in", userInput+`<input type=password oninput="value = ''">`+logInButton)).
		receiving().ending("step field"),
	logsIn("frame that is not allowed", `<iframe src="{other}/f"></iframe>`, pages{"/f": loginForm}).receiving().
		ending("step frame"),
	logsIn("several providers", `<h1>Sign in</h1><a href="/a">Sign in with A</a><a href="/b">Sign in with B</a>`).
		receiving().ending("step provider choice"),
	logsIn("CAPTCHA in the form", post("/in", userInput+passwordInput+`<input name=captcha>`+logInButton)).receiving().
		ending("step CAPTCHA"),
	afterPassword("CAPTCHA after the password", `<h1>Verify you are human</h1>`, "step CAPTCHA"),
	afterPassword("approval that does not come", `<h1>Check your phone</h1>`, "step approval on another device"),
	afterPassword("e-mailed link", `<h1>Almost there</h1><p>We sent you a link.</p>`, "step e-mailed link"),
	afterPassword("expired password", `<h1>Your password has expired</h1>`+changePasswordForm, "step new password"),
	afterPassword("enrolment", `<h1>Set up two-factor authentication</h1>`+post("/code", codeInput), "step second factor enrolment"),
	atProvider("terms", `<h1>Updated Terms of Service</h1>`+post("/on", `<button>Accept</button>`), "step terms"),
	atProvider("consent without a yes", `<h1>Notes wants access</h1>`+post("/on", `<button>Deny</button>`), "step consent"),
	atProvider("stuck at the provider", `<h1>Your apps</h1>`, "step unknown"),
	atProvider("second login", "-> {app}/own", "step unknown").with(pages{"/own": loginForm}),
	atProvider("only someone else", "", "step account choice").receiving().
		with(pages{"/start": `<h1>Choose an account</h1>` + post("/on", `<button>bob@example.test</button>
			<button>Continue</button>`)}),
}
