//! What is done to input before LLVM's reader sees it.

/// The deepest that brackets may nest in textual IR. LLVM's parser recurses on them.
pub const MAX_NESTING: usize = 500;

/// Makes bytes ready for LLVM's reader, which needs a zero at the end. An error starts as if after a file name.
pub(crate) fn prepare(mut bytes: Vec<u8>) -> Result<Vec<u8>, String> {
    let is_bitcode = bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b");
    if !is_bitcode {
        if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
            bytes = encoding.decode_with_bom_removal(&bytes).0.into_owned().into_bytes();
        }
        check_nesting(&bytes)?;
    }
    bytes.push(0);
    Ok(bytes)
}

fn check_nesting(text: &[u8]) -> Result<(), String> {
    let (mut depth, mut rest) = (0usize, text.iter());
    while let Some(&byte) = rest.next() {
        match byte {
            b'"' => _ = rest.find(|&&byte| byte == b'"'),
            b';' => _ = rest.find(|&&byte| byte == b'\n' || byte == b'\r'),
            b'/' if rest.as_slice().starts_with(b"*") => {
                let end = rest.as_slice()[1..].windows(2).position(|pair| pair == b"*/");
                rest.nth(end.map_or(usize::MAX, |end| end + 2));
            }
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            b'(' | b'[' | b'{' | b'<' if depth < MAX_NESTING => depth += 1,
            b'(' | b'[' | b'{' | b'<' => {
                let line = text[..text.len() - rest.len()].split(|&byte| byte == b'\n').count();
                return Err(format!(":{line}: brackets nest deeper than the limit of {MAX_NESTING}"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Cuts a message of LLVM's, which may quote any amount of the input, down to a few printable lines.
pub(crate) fn abridge(message: &str) -> String {
    const LINES: usize = 12;
    let is_fit = |line: &&str| line.len() <= 400 && !line.contains(|c: char| c.is_control() && c != '\t');
    let mut lines = message.lines();
    let first: String =
        lines.next().unwrap_or_default().chars().take(1000).filter(|c| !c.is_control()).collect();
    lines.take(LINES).take_while(is_fit).fold(first, |all, line| all + "\n" + line)
}
