package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/history"
)

func TestAFailedRunIsReportedWithItsTextEscaped(t *testing.T) {
	const hostile = "<script>\x1b"
	folder := t.TempDir()
	recorder, err := history.NewRecorder(filepath.Join(folder, "history"))
	if err != nil {
		t.Fatal(err)
	}
	start, end := recorder.Origin, recorder.Origin+int64(time.Second)
	recorder.Record("oracle", "oracle_clock", history.Op{Kind: history.Ts, Start: start, End: end})
	recorder.RecordFault(history.Event{Fault: "kill", Detail: hostile, Start: start, End: end})
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	run := Run{hostile, end, []check.Verdict{{Name: "order", Failure: check.Violated("%s", hostile)}}, recorder}
	path := filepath.Join(folder, "report.html")
	if err := run.Write(path); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(path)
	for _, wanted := range []string{"failed", "VIOLATED", "&lt;script&gt;", `<rect class="kill"`, " 20.0h0"} {
		if !strings.Contains(string(page), wanted) {
			t.Errorf("the page lacks %q", wanted)
		}
	}
	var summary strings.Builder
	run.Summarize(&summary)
	if strings.Contains(string(page), "<script>") || strings.Contains(summary.String(), "\x1b") {
		t.Error("text was not escaped")
	}
}
