// The words by which fields, buttons and steps are known: in English, German, French and Spanish, and a few in other languages.
// They are matched against text in lower case and without accents, so "Bestätigen" is "bestatigen" here.
() => {
  const any = (...patterns) => new RegExp(patterns.map((pattern) => pattern.source).join("|"));
  const whole = (...patterns) => new RegExp(`^(?:${any(...patterns).source})$`);

  const logIn = any(
    /\b(log|sign)[ -]?(in|on)\b|\banmeld(en|ung)|einloggen|(se |me )connecter|\bconnexion|s'identifier|identifiez-vous/,
    /inicia(r)? (la )?sesion|\bacceder\b|\bentrar\b|ingresar|\baccedi\b|inloggen|aanmelden|zaloguj|logga in|войти|登录|ログイン/,
  );
  const password = /pass.?(word|wort|phrase)|passwd|\bpwd?\b|\bpass\b|kennwort|mot de passe|contrasena|senha|wachtwoord/;
  const passkey =
    /pass.?key|security key|webauthn|sicherheitsschlussel|cle (d'acces|de securite)|(llave|clave) de (acceso|seguridad)/;
  const secondFactor = any(
    /two.?(factor|step)|(2|multi|second).?(factor|step)|\b(2fa|mfa|t?otp)\b|authenticator|authentication app/,
    /zwei.?(faktor|stufig)|(deux|double) (facteur|etape|authentification)|dos (factores|pasos)|doble factor/,
  );

  const field = {
    password,
    user: /user|e-?mail|login|account|identifi|benutzer|kennung|utilisateur|courriel|usuario|correo/,
    notUser: /search|suche|recherche|buscar|captcha|newsletter|subscri|coupon/,
    decoy: /honey.?pot|leave (this |it )?(field )?(blank|empty)|do not fill|\b(fake|dummy|decoy)|leer lassen/,
    newPassword: /\b(new|confirm|repeat|retype|neues|nouveau|nueva)\b|wiederhol/,
    oldPassword: /\b(old|current|existing|altes|aktuelles|ancien|actuel|actual)\b/,
    code: any(
      secondFactor,
      /one.?time|otp(?!assw)|(verification|authentication|auth|security|login|sms|confirmation).?(code|token)/,
      /(bestatigungs|sicherheits|einmal|verifizierungs).?(code|passwort)|code de (verification|securite)/,
      /codigo de (verificacion|seguridad)/,
    ),
    maybeCode: /code|codigo|token|\bpin\b/,
    notCode:
      /promo|coupon|discount|voucher|gift|zip|postal|post.?code|country|area|invit|referr|search|captcha|recovery|backup|scratch/,
    remember: any(
      /remember|keep me|stay (signed|logged)|trust (this|the)|(don't|do not) (ask|show|require)/,
      /angemeldet bleiben|merken|vertrauen|se souvenir|rester connect|recordar|recuerdame|mantener/,
    ),
    forget: /(don't|do not|never) (remember|trust|keep)|public|shared/,
  };

  const button = {
    logIn,
    passkey,
    plainLogIn: whole(
      /((member|customer|client|user|staff|account) )?(log|sign)[ -]?(in|on)( (now|here|again|to .{1,40}))?/,
      /(log|sign) ?in ?(\/|or|&) ?(register|sign up)|(register|sign up) ?(\/|or|&) ?(log|sign) ?in/,
      /(jetzt )?(anmelden|einloggen)|anmeldung|(se|me) connecter|connexion|s'identifier|inicia(r)? sesion|acceder/,
      /entrar|ingresar/,
      /accedi|inloggen|aanmelden|zaloguj( sie)?|logga in|войти|登录|ログイン/,
    ),
    provider: any(
      /^((log|sign)[ -]?(in|on)|continue|authenticate) (with|using|via|through) ./,
      /^(weiter|anmelden|einloggen) (mit|uber) .|^mit .+ (anmelden|fortfahren|einloggen)$/,
      /^(se connecter|continuer|connexion) (avec|via) .|^(iniciar sesion|continuar|acceder|entrar) con ./,
    ),
    singleSignOn: /\b(sso|saml|oidc|openid connect)\b|single sign.?on/,
    byEmail: /\b(e-?mail|username|credentials|correo)\b/,
    next: whole(
      /continue|next|verify( .{1,20})?|submit( code)?|confirm( code)?|ok|go|enter|send|proceed|unlock|authenticate|validate/,
      /weiter|fortfahren|bestatigen|(ab)?senden|prufen|continuer|suivant|valider|verifier|envoyer|continuar|siguiente/,
      /verificar|enviar/,
    ),
    notSubmit: any(
      /forgot|cancel|\bback\b|show|hide|reveal|toggle|resend|\bhelp\b|reset|another|different|clear/,
      /vergessen|abbrechen|zuruck|anzeigen|oublie|annuler|retour|afficher|olvid|cancelar|volver|mostrar/,
    ),
    signUp: /sign ?up|regist(er|rier|rar)|create|\bjoin\b|erstellen|inscri(re|ption)|creer|crear/,
    change:
      /change|update|save|delete|\bset\b|\badd\b|subscribe|invite|andern|speichern|modifier|changer|enregistrer|cambiar|guardar/,
    logOut: /\b(log|sign)[ -]?(out|off)\b|abmelden|ausloggen|deconne|cerrar sesion/,
    consent: whole(
      /(yes,? )?(continue|allow|authori[sz]e|accept|approve|grant|agree|confirm|proceed)( (access|app|application|and continue))?/,
      /yes|i (agree|accept|consent)|authori[sz]e .{1,40}|continue to .{1,40}/,
      /(ja,? )?(weiter|fortfahren|erlauben|zulassen|autorisieren|akzeptieren|zustimmen)|ja/,
      /(oui,? )?(continuer|autoriser|accepter)|oui|(si,? )?(continuar|permitir|autorizar|aceptar)|si/,
    ),
    stay: whole(
      /yes(, .{1,40})?|ja|oui|si|(stay|keep me) (signed|logged) in|trust( (this )?(browser|device))?|angemeldet bleiben/,
    ),
    skip: whole(
      /not now|no,? thanks?( you)?|skip( (for now|this( step)?|setup))?/,
      /(maybe|remind me|ask( me)?|(i'll )?do (it|this)|set up) later|later/,
      /(jetzt nicht|nicht jetzt|(vorerst )?uberspringen|(vielleicht )?spater|nein,? danke)/,
      /pas maintenant|plus tard|ignorer|passer|non,? merci|ahora no|mas tarde|omitir|no,? gracias/,
    ),
    otherAccount: /(another|different|other|add) (account|user)|not you|ander(es|en|em) konto|autre compte|otra cuenta/,
    notAccount: /remove|forget|delete|\bnot\b|entfernen|supprimer|quitar|eliminar/,
    usePassword: new RegExp(
      `\\b(use|with|enter|mit|utiliser|avec|usar|con)\\b.{0,20}(${password.source})|^password$|^passwort verw`,
    ),
    useCode: any(
      /\b(use|enter|send|e-?mail|text|get|request|with|mit|utiliser|envoyer|recevoir|usar|enviar)\b.{0,30}(code|codigo)/,
      /authenticator|authentication app|\btotp\b|code (senden|anfordern)/,
    ),
    notUseCode: /recovery|backup|resend|again|new code|qr|set ?up|\badd\b/,
    push: /send (me )?(a )?(push|notification)/,
    notPasskey:
      /\b(create|add|set ?up|register|enrol+|manage|remove|learn|what|about|sign ?up)\b|erstellen|einrichten|creer|crear/,
    rejectCookies: /reject|decline|refuse|deny|necessary|essential|required|ablehnen|notwendig|sans accepter|rechazar|necesarias/,
    close: whole(/close|dismiss|x|schließen|fermer|cerrar/),
    acceptCookies: /accept|agree|allow|got it|^ok(ay)?$|understand|akzeptieren|zustimmen|verstanden|aceptar|entendido/,
  };

  const page = {
    logIn,
    secondFactor,
    cookies: /cookie|we value your privacy|privacy (choices|preferences)/,
    greeting: /^(welcome|dashboard|home|hello|hi|willkommen|bienvenue|bienvenid[oa])\b/,
    loginPath: any(
      /(?<![a-z])(log.?(in|on)|sign.?in|sso|saml|o?auth|authori[sz]e|authenticate|consent|interaction)(?![a-z])/,
      /(?<![a-z])(mfa|2fa|t?otp|two.?factor|verify|challenge)(?![a-z])/,
    ),
    loginHeading: any(
      logIn,
      secondFactor,
      /verif(y|ication|ica)|authenticat|confirm (it's|your|that)|one more (step|thing)|almost (there|done)|action required/,
      /security check|before you continue|enter (the |your )?code|bestatig|code eingeben/,
    ),
    asksForCode: any(
      field.code,
      /\b(enter|type|sent|e-?mailed|texted)\b.{0,50}\bcode|digit code|code.{0,40}\b(sent|eingeben|ein|gesendet|envoye)\b/,
      /(saisi|entre)(r|z).{0,30}code|(introdu|ingres|envia).{0,30}codigo/,
    ),
    codeWasSent: /\b(sent|e-?mailed|texted|sms|inbox)\b|text message|your e-?mail|gesendet|geschickt|envoye|enviado|enviamos/,
    codeFromApp: /authenticator|authentication app|\btotp\b|(from|in|by|open) (your|the) .{0,30}\bapp\b/,
    blamesCode: /code|codigo|token|\botp\b/,
    captcha: /captcha|not a robot|(you are|you're) (a )?human|kein roboter|pas un robot|no soy un robot/,
  };

  // Each step is known by its heading, or by a sentence on a page that is plainly part of a login.
  const step = (heading, sentence = heading) => ({ heading, sentence });
  const steps = {
    stay: step(
      any(
        /(stay|keep (me|you)) (signed|logged) in ?\?|trust this (browser|device) ?\?|angemeldet bleiben ?\?/,
        /rester connecte ?\?|mantener la sesion iniciada ?\?/,
      ),
    ),
    "account choice": step(
      any(
        /(choose|pick|select) (an|your|the) account|konto (aus)?wahlen|choisi(r|ssez) un compte/,
        /(elige|elegir|selecciona) una cuenta/,
      ),
    ),
    "new password": step(
      any(
        /(new|update|change|set|choose|reset|expired).{0,15}password|password.{0,15}(expired|change|update)/,
        /passwort andern|neues passwort|nouveau mot de passe|nueva contrasena/,
      ),
      any(
        /(must|need to|have to|required to) (change|update|reset|set|choose).{0,15}password/,
        /password (has |is )?(expired|must be changed)/,
        /password change (is )?required|passwort (ist )?abgelaufen|mussen.{0,20}passwort|mot de passe a expire/,
        /devez.{0,30}mot de passe/,
        /contrasena ha (caducado|expirado)|debes? cambiar.{0,10}contrasena/,
      ),
    ),
    "second factor enrolment": step(
      any(
        new RegExp(`\\b(set ?up|enable|activate|configure|enrol+|add)\\b.{0,20}(${secondFactor.source})`),
        new RegExp(`(${secondFactor.source}).{0,25}(set ?up|einrichten|enrol)`),
      ),
      new RegExp(
        `scan (the|this) (qr|bar).?code|(must|need to|required to) (set ?up|enable|configure|enrol+).{0,20}(${secondFactor.source})`,
      ),
    ),
    upsell: step(
      any(
        /\b(set ?up|create|add|enable|protect|secure)\b.{0,25}(passkey|phone|recovery|your account)|faster.{0,20}passkey/,
        /passkey (einrichten|erstellen)|cre(er|ar) une?a? (cle|llave)/,
      ),
    ),
    "approval on another device": step(
      any(
        /approve (the |this |your )?(sign.?in|log.?in|request|notification)/,
        /(approve|confirm).{0,40}(on|in|from) your (phone|device|mobile|app)/,
        /check your (phone|device)|push notification|sent a notification|waiting for (your )?approval|tap (yes|approve)/,
        /anmeldeanforderung|auf (ihrem|deinem) (smartphone|handy|telefon|gerat)|approuve(r|z) la|aprob(ar|ue) (la|el)/,
        /aprueba (la|el)/,
      ),
    ),
    "e-mailed link": step(
      any(
        /check your (e-?mail|inbox)|(verify|confirm) your e-?mail|magic link|e-?mail.{0,12} bestatigen/,
        /verifiez vo(tre|s) (e-?mail|boite)|revisa tu correo/,
      ),
      any(
        /(sent|e-?mailed).{0,50}\blink\b|(click|follow|open) the link|link.{0,40}(gesendet|geschickt)|envoye un lien/,
        /enviado un enlace/,
      ),
    ),
    terms: step(
      any(
        /terms (of|and|&)|(accept|updated?|new|review).{0,15}terms|user agreement|nutzungsbedingungen/,
        /conditions (generales )?d'utilisation|terminos (y|de)/,
      ),
      /(must|need to|have to|please) (review and |read and )?(accept|agree to).{0,30}(terms|agreement|policy)/,
    ),
    consent: step(
      any(
        /^authori[sz](e|ation)\b|^consent|grant access|permissions? requested|(wants|would like) (to )?access/,
        /autorisieren|^autori[sz][ae]r/,
      ),
      any(
        /(wants?|would like|is requesting|requests|is asking).{0,30}(access|permission)|grant access|mochte.{0,40}zugr/,
        /souhaite acceder|quiere acceder/,
      ),
    ),
    passkey: step(passkey, new RegExp(`\\b(insert|touch|use|using|tap)\\b.{0,20}(${passkey.source})`)),
    CAPTCHA: step(page.captcha),
  };
  return { words: { field, button, page, steps } };
};
