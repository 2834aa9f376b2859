//! Whole numbers, as programs and spreadsheets write them.

/// A spreadsheet keeps this many digits of a number, and shows zeros for the rest.
const KEPT_DIGITS: usize = 15;

/// `name` says which number `field` is, for the error.
pub(super) fn number(name: &str, field: &str) -> Result<u64, String> {
    // Ids are often addresses.
    let plain = match field.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => field.parse(),
    };
    let advice = match plain.ok().or_else(|| with_zero_fraction(field)) {
        Some(number) => return Ok(number),
        None => match with_exponent(field) {
            Some(Scaled::Exact(number)) => return Ok(number),
            Some(Scaled::Rounded) => {
                ", which is how a number looks after digits were lost to rounding; save the original \
                 again with that column in plain digits (in a spreadsheet, the format `0` or Text)"
            }
            None => {
                "; write a whole number below 2^64, in plain digits with no thousands separators"
            }
        },
    };
    Err(format!("the {name} is {}{advice}", excerpt(field)))
}

/// Reads `64.0` and `64.00`. `1.000` could be a thousand, so it is refused.
fn with_zero_fraction(field: &str) -> Option<u64> {
    let (whole, fraction) = field.split_once('.')?;
    (is_zeros(fraction) && !matches!(fraction.len(), 0 | 3)).then(|| whole.parse().ok())?
}

enum Scaled {
    Exact(u64),
    Rounded,
}

/// Reads the like of `1.048576E+06`, with a decimal point or comma. None if it is no whole number.
///
/// It is exact only if its digits reach the units. `1.05E+06` and `1E+06` are also what a
/// spreadsheet shows for 1048576, and nothing in the file tells the two apart.
fn with_exponent(field: &str) -> Option<Scaled> {
    let (mantissa, exponent) = field.split_once(['e', 'E'])?;
    let exponent = usize::from(exponent.parse::<u8>().ok()?);
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let mut digits = whole.bytes().chain(fraction.bytes());
    if whole.is_empty() || !digits.all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let Some((moved, rest)) = fraction.split_at_checked(exponent) else {
        return Some(Scaled::Rounded);
    };
    let digits = format!("{whole}{moved}");
    if digits.trim_start_matches('0').len() > KEPT_DIGITS {
        return Some(Scaled::Rounded);
    }
    is_zeros(rest).then(|| digits.parse().ok().map(Scaled::Exact))?
}

fn is_zeros(digits: &str) -> bool {
    digits.bytes().all(|digit| digit == b'0')
}

/// The start of `text`, quoted for a message.
pub(super) fn excerpt(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
