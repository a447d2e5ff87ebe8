package check

import (
	"testing"

	. "tideline/jepsen/history"
)

func TestOwners(t *testing.T) {
	claim := func(epoch int64) Op { return Op{Kind: Claim, Value: epoch} }
	report := func(epoch uint64, code string) Op { return Op{Kind: OwnedAdvance, Token: epoch, Error: code} }
	replaced := []Op{claim(2), claim(4)}
	expect(t, Owners, []breach{
		{message: "one epoch", before: replaced, good: claim(5), bad: claim(4)},
		{message: "went back", before: replaced, good: claim(5), bad: claim(3)},
		{message: "replaced owner", before: replaced, good: report(4, ""), bad: report(2, "")},
		{message: "by no one", before: replaced, good: report(2, Fenced), bad: report(4, Fenced)},
		{message: "by no one", before: replaced, good: unanswered(claim(0)), bad: report(4, ""),
			after: []Op{report(4, Fenced)}},
		{message: "moved under", before: replaced, good: report(4, Disconnected), bad: report(4, "upper_mismatch")},
	})
}
