package e2e

import (
	"flag"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"cubby/e2e/fixture"
	"cubby/internal/machine/gvisor"
)

var divided = flag.Bool("divided", false, "leave out the slowest tests, and run in a VM only those that depend on the driver")

// slowest are what only make test-full runs. Each takes from 20 s to minutes, and is of a feature that a quicker test also uses.
var slowest = []func(*testing.T){
	TestRandomLifecyclesWithACrashAtEachStep, TestAFullGuestComesBackWhole, TestMemoryAdmission, TestFullHostDisk,
	TestFullChromiumLoadsExtensionsFromItsTemplateAndItsVolume, TestBrowserCallsInTheFullBrowser, TestInstalledFromARelease,
	TestAFormLoginWithAOneTimeCodeAndATokenInStorage, TestALoginScript, TestImportsRollBackAndReset, TestACheckMustBeAbleToFail,
	TestATaskThatMeetsTheLoginPageSaysSo, TestAWrongPasswordCannotLockTheAccount, TestASiteThatIsDownIsNoLogout,
	TestProfilesOutliveTheServer, TestAProfileIsRefreshedAheadOfItsCookiesExpiry, TestAnExclusiveProfilePassesItsTokenOn,
	TestSealedCookiesSurviveRotationAndReachNoGuest, TestDjangosAdmin, TestCookiesForOneTask, TestATasksOwnPolicyCostsNoLogin,
	TestWatchingChangesNothing, TestGibibyteFileStreams, TestABrowserThatAScriptLaunchesIsSeen, TestBrowserCallsActOnPages,
	TestTemplateFromASpecFile, TestALogoutScript, TestAProfilesProxy, TestKeepingTheMachineOfAScript,
	TestAVMMThatDiesDuringACallIsACrash, TestAnImportNamesWhatTheBrowserDrops,
	TestChaosNeverHidesALogout, TestAStopOfTheServerDuringALogin, TestAPasswordStaysWithTheHostThatFirstHadIt,
	TestARenewalOfSealedCookiesHidesNoLogout, TestALoginThatNoCheckCanJudge, TestAProviderThatOutlivesTheApplicationsSession,
	TestATaskThatLosesItsLoginUnseenDoesNotEndWell, TestManyTasksShareOneLogin, TestKeepingTheMachine,
}

// inAVM are what runs in a VM too, where emulation makes a browser many times slower than gVisor does.
var inAVM = []func(*testing.T){
	TestCreateWithNoBodyRestoresTheBrowserTemplate, TestNothingRemainsAfterDelete, TestMisbehavingGuestHarmsOnlyItself, TestRequireIsolation,
	TestDoctor, TestFiles, TestTerminal, TestExamples, TestAllowList, TestRootHasNoWayOut, TestSandboxesShareNothing,
	TestSnapshots, TestForks, TestVolumes, TestRestart, TestEveryDepthSurvives, TestCDPFromOutside, TestAPersonTakesOver,
	TestPool, TestAWriteThatTheHostLostIsNeverSaved, TestAWriteThatAVolumeLostIsNeverAcknowledged, TestChaosSparesANeighbour,
}

func leftToGVisor() bool {
	return *divided && *driverName != gvisor.Name && fixture.WhyNoGVisor() == nil
}

// mayLeaveToGVisor is for a slow part of a test that is inAVM.
func mayLeaveToGVisor(t *testing.T) {
	t.Helper()
	if leftToGVisor() {
		t.Skip("it takes minutes in emulation, so -divided leaves it to the suite on gVisor")
	}
}

// divide sets the flags that choose tests, and says what it leaves out.
func divide() error {
	choose := func(option, words string, tests []func(*testing.T)) error {
		var names []string
		for _, test := range tests {
			_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), ".")
			names = append(names, name)
		}
		fmt.Printf("%s:\n\t%s\n", words, strings.Join(names, "\n\t"))
		return flag.Set(option, "^("+strings.Join(names, "|")+")$")
	}
	switch {
	case leftToGVisor():
		return choose("test.run", "skipped, since the suite on gVisor has them: all but these", inAVM)
	case *divided:
		return choose("test.skip", "skipped, since they are slow; make test-full runs them", slowest)
	}
	return nil
}
