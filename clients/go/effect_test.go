package tideline

import "testing"

func TestOnlyHarmlessStatementsAreRepeated(t *testing.T) {
	for statement, wanted := range map[string]effect{
		"select ts() FROM a":                            reads,
		"/* a /* nested */ DROP */ -- note\nSHOW HOLDS": reads,
		`SELECT ts('for') FROM "for"`:                   reads,
		"SELECT next_ts() FOR a TOKEN 'it''s'":          reads,
		"SELECT next_ts() FOR a":                        changes,
		"SELECT next_ts() FOR token -- TOKEN 'x'":       changes,
		"ADVANCE COLLECTION a TO 5":                     settles,
		"ADVANCE COLLECTION a TO '1''', b FROM 4 TO 5":  changes,
		"CREATE OR ADVANCE HOLD h ON (a) AT 5":          settles,
		"CREATE TEMPORARY TIMELINE t":                   settles,
		"CREATE TIMELINE temporary":                     changes,
		"ALTER TIME DOMAIN d RESTART AT '0/5' BRANCH 2": settles,
		"ALTER TIME DOMAIN branch RESTART AT '0/5'":     changes,
		"ALTER TIME DOMAIN x RESTART AT '0/5'::branch":  changes,
		"/* SELECT */ DROP COLLECTION a":                changes,
		"/* never closed SELECT 1":                      changes,
		"\xff'":                                         changes,
		"\uFEFFSubscribe TO a":                          subscribes,
	} {
		if got := effectOf(statement); got != wanted {
			t.Errorf("%q has the effect %d, not %d", statement, got, wanted)
		}
	}
}
