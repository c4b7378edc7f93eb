//! The tokens that a node admits, and whose they are.

use crate::config::Secret;
use anyhow::{Result, bail, ensure};
use std::collections::HashMap;

const LONGEST_NAME: usize = 64;
/// A shorter text after a bare `=` is taken for the end of a token without a name.
const SHORTEST_AFTER_BARE_EQUALS: usize = 16;

/// One token of `node.tokens`.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    /// The member that it names.
    pub member: Option<&'a str>,
    /// The token.
    pub token: &'a str,
}

impl<'a> Grant<'a> {
    /// Each of `secrets` may hold several: `NAME = TOKEN` or `TOKEN` on each line, among blank lines and comments.
    pub fn all_in(secrets: &'a [Secret]) -> Result<Vec<Self>> {
        let mut grants = Vec::new();
        for line in secrets.iter().flat_map(Secret::lines) {
            grants.extend(Self::on_line(line)?);
        }
        let mut owners = HashMap::new();
        for &Self { member, token } in &grants {
            if let Some(name) =
                owners.insert(token, member).filter(|&other| other != member).and_then(|it| it.or(member))
            {
                bail!("the token of {name} is listed for someone else too; give each member their own");
            }
        }
        Ok(grants)
    }

    fn on_line(line: &'a str) -> Result<Vec<Self>> {
        let unnamed = Self { member: None, token: line };
        let Some((before, after)) = line.split_once('=') else { return Ok(vec![unnamed]) };
        let name = before.trim();
        let token = after.trim();
        let named = Self { member: Some(name), token };
        if name.len() + token.len() + 1 < line.len() {
            check_member_name(name)?;
            ensure!(!token.is_empty(), "there is no token after `{name} =`");
            return Ok(vec![named]);
        }
        // A token may hold `=` itself, so without spaces either reading is admitted.
        let may_be_named = token.len() >= SHORTEST_AFTER_BARE_EQUALS && check_member_name(name).is_ok();
        Ok(if may_be_named { vec![unnamed, named] } else { vec![unnamed] })
    }
}

/// Checks that `name` can stand in a file of tokens, a log and a metric. The error does not quote it, as it may be
/// part of a token.
pub fn check_member_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|it| it.is_alphanumeric() || " .-_@'".contains(it));
    ensure!(
        is_plain && name == name.trim() && (1..=LONGEST_NAME).contains(&name.chars().count()),
        "a member's name has 1 to {LONGEST_NAME} letters, digits, spaces and the signs . - _ @ '"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let show = |it: &Grant| format!("{}:{}", it.member.unwrap_or("-"), it.token);
        Ok(Vec::from_iter(Grant::all_in(&[text.into()])?.iter().map(show)).join(" | "))
    }

    #[test]
    fn a_line_is_a_token_with_or_without_a_name() {
        for (text, expected) in [
            ("sesame", "-:sesame"),
            ("open sesame", "-:open sesame"),
            ("c2VzYW1lIQ==", "-:c2VzYW1lIQ=="),
            ("a=b", "-:a=b"),
            ("\u{feff}Zoë K = sesame # since May\r\n\r\nbo\t=c2VzYW1lIQ==", "Zoë K:sesame | bo:c2VzYW1lIQ=="),
            ("bo=0123456789abcdef", "-:bo=0123456789abcdef | bo:0123456789abcdef"),
            ("bo = old\rbo = new\nbo = new", "bo:old | bo:new | bo:new"),
        ] {
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named_and_no_token_is_quoted() {
        for (text, expected) in [
            ("al = sesame\nbo = sesame", "the token of al is listed for someone else"),
            ("sesame\nbo = sesame", "the token of bo is listed for someone else"),
            ("bo =", "there is no token after `bo =`"),
            ("= sesame", "a member's name has"),
            ("\"sesame\" = x", "a member's name has"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains(expected) && !error.contains("sesame"), "{text}: {error}");
        }
    }
}
