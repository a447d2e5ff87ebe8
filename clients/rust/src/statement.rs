//! What the client must know of a statement, told from its keywords.

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    /// It only reads or raises, and its answer may be long.
    Reads,
    /// It only raises, or changes the session, which resuming puts back.
    Repeatable,
    /// As `Repeatable`, and it begins a transaction.
    Begins,
    /// As `Repeatable`, and it ends a transaction.
    Ends,
    Unrepeatable,
    Subscribes,
}

pub(crate) fn effect_of(statement: &str) -> Effect {
    let statement = statement.to_ascii_lowercase();
    let words = words(&statement);
    let has = |phrase: &[&str]| words.windows(phrase.len()).any(|window| window == phrase);
    match words[..] {
        ["select", ..] if has(&["for"]) && !has(&["token", "'"]) => Effect::Unrepeatable,
        ["select" | "show" | "explain" | "backup", ..] => Effect::Reads,
        ["subscribe", ..] => Effect::Subscribes,
        ["advance", ..] if has(&["from"]) => Effect::Unrepeatable,
        ["begin" | "start", ..] => Effect::Begins,
        ["commit" | "end" | "rollback" | "abort", ..] => Effect::Ends,
        ["alter", .., "::", "branch", _] => Effect::Unrepeatable,
        ["advance" | "close" | "finish" | "set" | "reset", ..]
        | ["create", "temp" | "temporary" | "or", ..]
        | ["alter", "time", "domain", _, "restart", .., "branch", _] => Effect::Repeatable,
        _ => Effect::Unrepeatable,
    }
}

/// Whether others can see that a statement which is safe to repeat has run.
pub(crate) fn leaves_trace(statement: &str) -> bool {
    match &words(&statement.to_ascii_lowercase())[..] {
        ["select", rest @ ..] => rest.contains(&"finalize") || rest.contains(&"for"),
        ["advance" | "close" | "finish" | "alter", ..] | ["create", "or", ..] => true,
        _ => false,
    }
}

/// The words outside comments. A string or a quoted name counts as its opening quote.
fn words(mut rest: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next() {
        let through = |ends: &[char]| rest[1..].find(ends).map_or(rest.len(), |at| at + 2);
        let size = if rest.starts_with("--") {
            through(&['\n', '\r'])
        } else if rest.starts_with("/*") {
            comment_size(rest.as_bytes())
        } else if rest.starts_with("::") {
            words.push("::");
            2
        } else if first == '\'' || first == '"' {
            words.push(&rest[..1]);
            through(&[first])
        } else if in_word(first) {
            let size = rest.find(|c| !in_word(c)).unwrap_or(rest.len());
            words.push(&rest[..size]);
            size
        } else {
            first.len_utf8()
        };
        rest = &rest[size..];
    }
    words
}

/// Comments nest.
fn comment_size(text: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match text[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::{Effect::*, effect_of};

    #[test]
    fn only_keywords_count() {
        for (statement, effect) in [
            ("SELECT next_ts(1, 'for') -- for the report", Reads),
            ("select next_ts() for a", Unrepeatable),
            ("SELECT next_ts() FOR token", Unrepeatable),
            ("SELECT next_ts() FOR a TOKEN 'é'", Reads),
            ("/* /* */ SELECT */ DROP HOLD h", Unrepeatable),
            ("SELECT next_ts() -- one\r\u{a0}FOR a", Unrepeatable),
            ("; SET timeline = t", Repeatable),
            ("ADVANCE COLLECTION \"from\" TO 5", Repeatable),
            ("ADVANCE COLLECTION a TO 5, b FROM 5 TO 6", Unrepeatable),
            ("CREATE OR ADVANCE HOLD h ON (a) AT 5", Repeatable),
            ("CREATE HOLD h ON (a)", Unrepeatable),
            ("ALTER TIME DOMAIN pg RESTART AT '0/5' BRANCH 2", Repeatable),
            ("ALTER TIME DOMAIN pg RESTART AT '0/5'", Unrepeatable),
            ("ALTER TIME DOMAIN branch RESTART AT '0/5'::branch + 1", Unrepeatable),
            ("SUBSCRIBE TO a", Subscribes),
            ("NOVELTY 'unclosed", Unrepeatable),
        ] {
            assert_eq!(effect_of(statement), effect, "{statement}");
        }
    }
}
