package features

// table follows the order of the manual: tasks, browsers, clients, logins, persistence, the network and the server.
var table = []Feature{
	{Name: "cubby run", Tests: []string{
		"TestExamples", "TestRunPassesOnOutputResultsAndExitCode", "TestRunCleansUpOnInterrupt",
	}},
	{Name: "cubby run with no server, after an install", Tests: []string{"TestInstalledFromAClone"}},
	{Name: "cubby batch", Tests: []string{"TestBatch"}},
	{Name: "cubby sandbox", Tests: []string{"TestSandboxCommands"}},
	{Name: "creating and deleting a sandbox", Tests: []string{
		"TestCreateWithNoBodyRestoresTheBrowserTemplate", "TestNothingRemainsAfterDelete",
	}},
	{Name: "TTL and lifetime", Tests: []string{"TestTTL"}},
	{Name: "commands", Tests: []string{
		"TestExecTakesCwdEnvAndStdin", "TestOutputIsByteExact", "TestTextStreamNeverSplitsACharacter",
		"TestTimeoutEndsAllThatTheCommandStarted", "TestHangingUpKillsTheCommand",
		"TestChildThatHoldsStdoutDoesNotHangTheCall", "TestBackgroundCommands", "TestStreamCutByDeletionIsAnError",
	}},
	{Name: "terminals", Tests: []string{"TestTerminal"}},
	{Name: "files", Tests: []string{
		"TestFiles", "TestFileErrorsNameTheCause", "TestCutUploadKeepsTheOldFile", "TestFullGuestDisk",
		"TestDownloadCutByDeletionIsAnError",
	}},
	{Name: "the API's errors", Tests: []string{
		"TestBadRequests", "TestBadRequestsToPersist", "TestNullIsTheSameAsAbsent", "TestBadTemplateSpecs",
	}},
	{Name: "retries and idempotency keys", Tests: []string{"TestRetries", "TestAReplyOutlivesItsServer"}},

	{Name: "the resident browser", Tests: []string{"TestResidentBrowser"}},
	{Name: "videos, traces and PDFs of scripts", Tests: []string{"TestScriptsWriteVideosTracesAndOtherFiles"}},
	{Name: "full Chromium, and extensions", Tests: []string{
		"TestFullChromiumLoadsExtensionsFromItsTemplateAndItsVolume",
	}},
	{Name: "a template from a spec", Tests: []string{"TestTemplateFromASpecFile", "TestDeletingATemplateStopsItsBuild"}},
	{Name: "a template from an OCI image", Tests: []string{"TestTemplateFromAnImage"}},
	{Name: "reading pages", Tests: []string{"TestBrowserCallsReadPages"}},
	{Name: "acting on pages", Tests: []string{"TestBrowserCallsActOnPages"}},
	{Name: "CDP from outside, and its tokens", Tests: []string{"TestCDPFromOutside", "TestOneLineURL"}},
	{Name: "Playwright and Puppeteer from outside, downloads and uploads", Tests: []string{"TestPlaywrightAndPuppeteer"}},
	{Name: "a guest's ports", Tests: []string{"TestPortsOfTheGuest"}},

	{Name: "the Python SDK, and browser-use", Tests: []string{"TestPythonSDK", "TestPythonExamples"}},
	{Name: "the TypeScript SDK", Tests: []string{"TestTypeScriptSDK"}},
	{Name: "MCP over standard input", Tests: []string{"TestMCPOverStdio"}},
	{Name: "MCP over HTTP, with a profile", Tests: []string{"TestMCPOverHTTPIsLoggedInAndSeparatesClients"}},
	{Name: "PandaStack's clients", Tests: []string{"TestPandaStacksClients", "TestOwnTemplateWinsOverPandaStacksName"}},

	{Name: "the console", Tests: []string{
		"TestEveryPageOfTheConsole", "TestTheConsolesTerminalKeepsItsGrid", "TestConsoleSessions",
		"TestASessionsSocketsAreItsOwn",
	}},
	{Name: "the live view", Tests: []string{"TestAPersonTakesOver", "TestLiveLinks"}},
	{Name: "recordings", Tests: []string{"TestARecording"}},

	{Name: "a form login, and its renewal at a wake", Tests: []string{"TestALoginOutlivesItsSession"}},
	{Name: "a learnt check, and a logout during a task", Tests: []string{"TestATaskThatSilentlyLosesItsLoginFails"}},
	{Name: "a login with no check", Tests: []string{"TestALoginThatNoCheckCanVerify"}},
	{Name: "single sign-on, on a real application", Tests: []string{"TestRealApplications"}},
	{Name: "HTTP Basic", Tests: []string{"TestAnHTTPLoginStaysInTheGateway"}},
	{Name: "TOTP, and tokens in storage", Tests: []string{"TestAFormLoginWithTOTP"}},
	{Name: "a code by e-mail or SMS, and the webhook", Tests: []string{"TestALoginWaitsForItsCode"}},
	{Name: "a login by hand, and passkeys", Tests: []string{"TestAPasskeyRenewsALoginWithNobody"}},
	{Name: "login and logout scripts, and revoking", Tests: []string{"TestScriptsLogInAndOut"}},
	{Name: "refreshing a login", Tests: []string{"TestAProfileIsRefreshedOnItsSchedule"}},
	{Name: "keep_machine", Tests: []string{"TestKeepingTheMachine"}},
	{Name: "a profile's allow list", Tests: []string{
		"TestALoginIsFencedUntilItsOwnerOpensIt", "TestAPutKeepsTheLimitsThatItDoesNotReplace",
	}},
	{Name: "importing a login, rolling back and resetting", Tests: []string{"TestAnImportedLoginIsRolledBackAndReset"}},
	{Name: "cookies for one task, and browser settings", Tests: []string{
		"TestCookiesForOneTask", "TestATaskThatIsGivenCookiesIsFenced",
	}},
	{Name: "sealed cookies, and a profile's proxy", Tests: []string{"TestASealedLoginThroughAProxy"}},
	{Name: "an exclusive profile", Tests: []string{"TestAnExclusiveLoginGoesFromTaskToTask"}},

	{Name: "hibernation and pause", Tests: []string{"TestHibernationAndPause"}},
	{Name: "autosave, and recovery from a crash", Tests: []string{
		"TestEveryDepthSurvives", "TestADamagedSavePointFallsBack", "TestAVMMThatDiesDuringACallIsACrash",
	}},
	{Name: "snapshots", Tests: []string{"TestSnapshots"}},
	{Name: "forks, and after-restore hooks", Tests: []string{"TestForks"}},
	{Name: "going back", Tests: []string{"TestResettingToBeforeAHostWasContacted"}},
	{Name: "cubby persisted", Tests: []string{"TestPersistedListsEachItemWithItsResetCommand"}},
	{Name: "volumes", Tests: []string{"TestVolumes", "TestADamagedVolumeIsNamed"}},
	{Name: "the browser's volume", Tests: []string{
		"TestALoginLivesOnAVolume", "TestTheBrowsersVolumeNeedsANetworkPolicy",
	}},

	{Name: "allow lists, and the egress log", Tests: []string{
		"TestAllowList", "TestPrivateAddressesAreRefused", "TestRootHasNoWayOut", "TestAPageHasNoWayOut",
		"TestAnEmptyValueOpensNothing", "TestAFlagThatRestrictsAForkOnlyRestricts",
	}},
	{Name: "the demo's hijacked task", Tests: []string{"TestAHijackedScriptSendsTheCookieNowhere"}},
	{Name: "finding an allow list", Tests: []string{"TestSuggestingAnAllowList"}},
	{Name: "changing a policy", Tests: []string{"TestATighterPolicyHoldsAtOnceAndEverAfter"}},
	{Name: "a tenant's policy", Tests: []string{"TestASandboxCannotWidenItsTenantsPolicy"}},
	{Name: "an upstream proxy", Tests: []string{"TestAProxyCarriesOnlyWhatThePolicyAllows"}},
	{Name: "write rules", Tests: []string{
		"TestWriteRulesHoldAfterAForkAWakeAndARestart", "TestACheckThatNeedsAWriteWorksWithNoRule",
		"TestWriteRulesFromTheCommandLine", "TestWriteRulesOnRealApplications",
	}},
	{Name: "approvals, and keys with roles", Tests: []string{
		"TestAnAgentActsOnlyWithAPersonsApproval", "TestAPersonDecidesWritesOnAPhone",
		"TestAWaitForAPersonKeepsASandboxAlive",
	}},
	{Name: "secrets", Tests: []string{
		"TestEveryClientUsesASecretThatNoGuestHolds", "TestASecretChangesUnderRunningSandboxes",
		"TestSecretsStayOutOfLogsAndRecords", "TestUnsolicitedResponseBytesStayOutOfTheLog",
	}},
	{Name: "isolation", Tests: []string{
		"TestSandboxesShareNothing", "TestNothingInTheGuestReachesItsAgent", "TestRequireIsolation",
		"TestMisbehavingGuestHarmsOnlyItself",
	}},

	{Name: "keys and tenants", Tests: []string{"TestEveryRouteNeedsAKey", "TestTenantsSeeNothingOfEachOther"}},
	{Name: "quotas", Tests: []string{"TestQuota", "TestBuildQuotas"}},
	{Name: "admission", Tests: []string{"TestChaosAtTenTimesCapacity"}},
	{Name: "the pool", Tests: []string{"TestPool"}},
	{Name: "TLS", Tests: []string{"TestTLS"}},
	{Name: "metrics", Tests: []string{"TestMetrics"}},
	{Name: "cubby doctor", Tests: []string{"TestDoctor"}},
	{Name: "restarting the server", Tests: []string{"TestRestart"}},
	{Name: "the data key, mandatory reasons, and a new VMM", Tests: []string{"TestRedeployment"}},
	{Name: "upgrading Cubby", Tests: []string{"TestUpgrade"}},
	{Name: "choosing a driver", Tests: []string{
		"TestAutoAndTheMinimumIsolation", "TestAServerThatCannotHaveFirecrackerSaysWhy",
	}},

	{Name: "a fleet", Fleet: []string{
		"TestOneHostBakesAndTheOthersFetch", "TestAnyHostServesAnyRequest", "TestWhatOneHostCapturesAnotherStarts",
		"TestQuotasAndPoliciesApplyAcrossTheFleet",
	}},
	{Name: "approvals in a fleet", Fleet: []string{"TestAnyHostDecidesAWriteThatAnotherHolds"}},
	{Name: "a login in a fleet", Fleet: []string{"TestAFleetSharesOneLogin"}},
	{Name: "losing a host", Fleet: []string{"TestAHostIsKilled"}},
	{Name: "draining a host", Fleet: []string{"TestAHostIsDrained"}},
	{Name: "backup, and moving into a fleet", Fleet: []string{"TestAHostIsBackedUpRestoredAndMigrated"}},
}

// driverTests are the tests of the package e2e whose features depend on the driver.
var driverTests = []string{
	"TestExamples", "TestCreateWithNoBodyRestoresTheBrowserTemplate", "TestNothingRemainsAfterDelete", "TestTerminal",
	"TestFiles", "TestSnapshots", "TestForks", "TestVolumes", "TestAllowList", "TestRootHasNoWayOut",
	"TestSandboxesShareNothing", "TestRequireIsolation", "TestDoctor", "TestMisbehavingGuestHarmsOnlyItself",
	"TestRestart", "TestEveryDepthSurvives", "TestCDPFromOutside", "TestAPersonTakesOver", "TestPool",
	"TestAWriteThatTheHostLostIsNeverSaved", "TestAWriteThatAVolumeLostIsNeverAcknowledged", "TestChaosSparesANeighbour",
}
