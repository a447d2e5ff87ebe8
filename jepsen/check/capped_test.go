package check

import "testing"

func TestAHoldIsLostOnlyPastItsCap(t *testing.T) {
	if Lagged(10, 5, 15) == nil {
		t.Error("a loss at the cap passed")
	}
	if err := Lagged(10, 5, 16); err != nil {
		t.Error(err)
	}
}
