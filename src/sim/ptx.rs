//! Reads the declarations of a PTX module, and none of its code.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Declarations {
    /// The size of each parameter of each kernel.
    pub entries: BTreeMap<String, Vec<usize>>,
    /// The most threads in a block, for the kernels that say.
    pub launch_bounds: BTreeMap<String, u32>,
    pub variables: Vec<Variable>,
    /// The functions that have a body, each with whether it is unified.
    pub functions: BTreeMap<String, bool>,
    /// The functions that are declared here without a body.
    pub externals: BTreeSet<String>,
}

impl Declarations {
    /// A function that is neither defined nor one of the driver's own.
    pub fn unresolved(&self) -> Option<&str> {
        let is_built_in = |name: &str| {
            ["vprintf", "malloc", "free"].contains(&name)
                || name.starts_with("cuda")
                || name.starts_with("__")
        };
        let mut names = self.externals.iter().map(String::as_str);
        names.find(|&name| !self.functions.contains_key(name) && !is_built_in(name))
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Variable {
    pub name: String,
    pub bytes: usize,
    pub is_managed: bool,
    /// Its first bytes; the rest are zero.
    pub initial: Vec<u8>,
}

/// The error is the text of the compiler's log.
pub(crate) fn parse(text: &str) -> Result<Declarations, String> {
    let tokens = tokenize(text);
    if tokens.first() != Some(&".version") || !tokens.contains(&".target") {
        return Err("PTX must start with .version and .target directives".into());
    }
    let mut declarations = Declarations::default();
    let mut depth = 0_usize;
    for (index, &token) in tokens.iter().enumerate() {
        let rest = &tokens[index + 1..];
        match token {
            "{" | "(" => depth += 1,
            "}" | ")" => depth = depth.checked_sub(1).ok_or(format!("unmatched `{token}`"))?,
            ".entry" if depth == 0 => {
                let (name, sizes) = entry(rest).ok_or("malformed .entry directive")?;
                declarations
                    .launch_bounds
                    .extend(launch_bound(rest).map(|most| (name.clone(), most)));
                if declarations.entries.insert(name.clone(), sizes).is_some() {
                    return Err(format!("multiple definitions of `{name}`"));
                }
            }
            ".func" if depth == 0 => {
                let end = (rest.iter().position(|token| ["{", ";"].contains(token)))
                    .ok_or("malformed .func directive")?;
                let name = function_name(&rest[..end]).ok_or("a function lacks its name")?;
                match rest[end] {
                    "{" => {
                        _ = declarations
                            .functions
                            .insert(name, rest[..end].contains(&".unified"))
                    }
                    _ => _ = declarations.externals.insert(name),
                }
            }
            ".global" | ".const" if depth == 0 && tokens[index - 1] != ".extern" => {
                let statement = until(rest, ";").ok_or("a variable lacks its `;`")?;
                let opaque = [".texref", ".surfref", ".samplerref"];
                if !statement.iter().any(|token| opaque.contains(token)) {
                    declarations
                        .variables
                        .push(variable(statement).ok_or("malformed variable")?);
                }
            }
            _ => {}
        }
    }
    if depth == 0 {
        Ok(declarations)
    } else {
        Err("the text ends inside a block".into())
    }
}

fn tokenize(mut text: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_alphanumeric() || "_$%.-+".contains(c);
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")]
            .into_iter()
            .find_map(|(open, close)| {
                Some(
                    text.strip_prefix(open)?
                        .split_once(close)
                        .map_or("", |(_, after)| after),
                )
            });
        if let Some(after) = skipped {
            text = after;
            continue;
        }
        let length = if in_word(first) {
            text.find(|c| !in_word(c)).unwrap_or(text.len())
        } else {
            first.len_utf8()
        };
        if !first.is_whitespace() {
            tokens.push(&text[..length]);
        }
        text = &text[length..];
    }
    tokens
}

fn until<'a, 'b>(tokens: &'a [&'b str], end: &str) -> Option<&'a [&'b str]> {
    Some(&tokens[..tokens.iter().position(|&token| token == end)?])
}

fn entry(tokens: &[&str]) -> Option<(String, Vec<usize>)> {
    let (name, rest) = tokens.split_first()?;
    let parameters = match rest {
        ["(", rest @ ..] => until(rest, ")")?,
        _ => &[],
    };
    let parameters = parameters
        .split(|&token| token == ",")
        .filter(|tokens| !tokens.is_empty());
    let sizes = parameters.map(|tokens| Some(variable(tokens)?.bytes));
    Some((name.to_string(), sizes.collect::<Option<_>>()?))
}

fn launch_bound(tokens: &[&str]) -> Option<u32> {
    let head = until(tokens, "{")?;
    let sizes = &head[head.iter().position(|&token| token == ".maxntid")? + 1..];
    let sizes = sizes
        .iter()
        .filter(|&&token| token != ",")
        .map_while(|token| token.parse().ok());
    Some(sizes.fold(1, u32::saturating_mul))
}

/// The first word that is neither a directive nor in parentheses.
fn function_name(head: &[&str]) -> Option<String> {
    let mut depth = 0;
    let is_name = |token: &&&str| {
        depth += i32::from(**token == "(") - i32::from(**token == ")");
        depth == 0 && !token.starts_with(['.', ')'])
    };
    head.iter().find(is_name).map(|name| name.to_string())
}

/// Reads the like of `.align 4 .u32 table[2] = {1, 2}`.
fn variable(tokens: &[&str]) -> Option<Variable> {
    let head = until(tokens, "=").unwrap_or(tokens);
    let mut directives = head
        .iter()
        .filter(|token| token.starts_with('.'))
        .flat_map(|token| token.split('.'));
    let (class, width) = directives.clone().find_map(scalar_type)?;
    let lanes = directives
        .find_map(|word| word.strip_prefix('v')?.parse().ok())
        .unwrap_or(1);
    let name = head
        .iter()
        .find(|token| token.starts_with(|c: char| c.is_alphabetic() || "_$%".contains(c)))?;
    let mut initial = Vec::new();
    for value in tokens[head.len()..].split(|&token| token == ",") {
        if let Some(value) = value.iter().find(|token| !["=", "{", "}"].contains(token)) {
            // The address of another symbol is left as zero.
            initial.extend(&literal(value, class, width).unwrap_or(0).to_le_bytes()[..width]);
        }
    }
    let mut bytes = width.checked_mul(lanes)?;
    for pair in head.windows(2).filter(|pair| pair[0] == "[") {
        bytes = match pair[1] {
            "]" => bytes.max(initial.len()),
            length => bytes.checked_mul(usize::try_from(literal(length, 'u', 8)?).ok()?)?,
        };
    }
    (initial.len() <= bytes).then(|| Variable {
        name: name.to_string(),
        bytes,
        is_managed: head.contains(&".managed"),
        initial,
    })
}

/// The letter and the size in bytes of a type such as `u32`.
fn scalar_type(word: &str) -> Option<(char, usize)> {
    let class = word
        .chars()
        .next()
        .filter(|&class| "busf".contains(class))?;
    let bits = if word == "f16x2" {
        32
    } else {
        word[1..].parse().ok()?
    };
    [8, 16, 32, 64, 128]
        .contains(&bits)
        .then_some((class, bits / 8))
}

fn literal(text: &str, class: char, width: usize) -> Option<u128> {
    if let Some("0x" | "0X" | "0f" | "0F" | "0d" | "0D") = text.get(..2) {
        return u128::from_str_radix(text[2..].trim_end_matches('U'), 16).ok();
    }
    match (class, width) {
        ('f', 4) => Some(text.parse::<f32>().ok()?.to_bits().into()),
        ('f', 8) => Some(text.parse::<f64>().ok()?.to_bits().into()),
        _ => Some(text.trim_end_matches('U').parse::<i128>().ok()? as u128),
    }
}
