package tideline

import (
	"slices"
	"strings"
	"unicode"
)

// An effect says what repeating a statement would do.
type effect int

const (
	changes    effect = iota // something more, perhaps
	reads                    // nothing
	settles                  // nothing: it only raises, or resuming undoes it
	opens                    // as settles, and it begins a transaction
	closes                   // as settles, and it ends one
	subscribes               // it goes on after its reply
)

// effectOf takes whatever it does not know for a change.
func effectOf(statement string) effect {
	words := " " + strings.Join(wordsOf(statement), " ") + " "
	has := func(phrase string) bool { return strings.Contains(words, " "+phrase+" ") }
	begins := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool {
			return strings.HasPrefix(words, " "+phrase+" ")
		})
	}
	switch {
	case begins("subscribe"):
		return subscribes
	case begins("select") && has("for") && !has("token '"), begins("advance") && has("from"):
		return changes
	case begins("select", "show", "explain"):
		return reads
	case begins("begin", "start"):
		return opens
	case begins("commit", "end", "rollback", "abort"):
		return closes
	case begins("advance", "close", "finish", "create or advance", "create temporary",
		"create temp", "set", "reset"),
		begins("alter time domain") && has("restart at") && has("' branch"):
		return settles
	}
	return changes
}

// leavesTrace reports whether others can see that a statement which is safe to repeat has run.
func leavesTrace(statement string) bool {
	words := append(wordsOf(statement), "", "")
	switch words[0] {
	case "select":
		return slices.Contains(words, "finalize") || slices.Contains(words, "for")
	case "create":
		return words[1] == "or"
	}
	return slices.Contains([]string{"advance", "close", "finish", "alter"}, words[0])
}

// wordsOf gives a statement's words in lower case, with only its quote for whatever is quoted.
func wordsOf(rest string) (words []string) {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }
	for depth := 0; rest != ""; {
		size := 1
		switch {
		case strings.HasPrefix(rest, "/*"):
			depth, size = depth+1, 2
		case depth > 0 && strings.HasPrefix(rest, "*/"):
			depth, size = depth-1, 2
		case depth > 0:
		case strings.HasPrefix(rest, "--"):
			size = strings.IndexAny(rest, "\r\n")
		case strings.HasPrefix(rest, "::"):
			words, size = append(words, "::"), 2
		case rest[0] == '\'' || rest[0] == '"':
			words = append(words, rest[:1])
			_, rest, _ = strings.Cut(rest[1:], rest[:1])
			continue
		default:
			after := strings.TrimLeftFunc(rest, inWord)
			if len(after) < len(rest) {
				size = len(rest) - len(after)
				words = append(words, strings.ToLower(rest[:size]))
			}
		}
		if size < 0 {
			break
		}
		rest = rest[size:]
	}
	return words
}
