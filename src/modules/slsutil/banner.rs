//! The boxed comment of `slsutil.banner`. Its default words are Salt's, or every such file would change.

use crate::function::prelude::*;

arguments! {
    pub struct Banner {
        width: u16 = 72,
        commentchar: String = "#",
        borderchar: String = "#",
        /// A line to put first, such as `<!--`.
        blockstart: Option<String>,
        blockend: Option<String>,
        title: String = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT",
        text: String = "The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning.",
        /// Ends the last line too.
        newline: bool = false,
    }
}

pub fn banner(_: &Cx, args: Banner) -> Result<String> {
    let length = |text: &str| text.chars().count();
    let (mark, width) = (&*args.commentchar, usize::from(args.width));
    let (left, right) = (mark.trim_end(), mark.trim());
    let Some(room) = width.checked_sub(length(left) + length(right) + 2).filter(|&room| room > 0) else {
        return Err(Error::usage(format!("a width of {width} leaves no room for text")));
    };
    let stroke: String = args.borderchar.chars().take(1).collect();
    let border = format!("{mark}{}{right}", stroke.repeat(room + 2));
    let spacer = format!("{mark}{}{mark}", " ".repeat(width.saturating_sub(2 * length(mark))));
    let boxed = |line: String| format!("{left} {line:room$} {right}");
    let centred = |line: String| {
        // Python gives the odd space to the left if the width is odd.
        let spare = room - length(&line);
        boxed(" ".repeat(spare / 2 + (spare & room & 1)) + &line)
    };

    let mut lines = Vec::from_iter(args.blockstart);
    lines.extend([border.clone(), spacer.clone()]);
    lines.extend(wrap(&args.title, room).into_iter().map(centred));
    lines.push(spacer);
    lines.extend(wrap(&args.text, room).into_iter().map(boxed));
    lines.push(border);
    lines.extend(args.blockend);
    lines.extend(args.newline.then(String::new));
    Ok(lines.join(if cfg!(windows) { "\r\n" } else { "\n" }))
}

/// Breaks lines at spaces and after hyphens between letters, and within a word only if it fills more than a line.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let letters: Vec<char> = text.chars().map(|it| if it.is_ascii_whitespace() { ' ' } else { it }).collect();
    let may_break = |at: usize| match letters[at.saturating_sub(3)..letters.len().min(at + 2)] {
        [a, b, '-', c, d] if [a, b, c, d].iter().all(|it| it.is_alphabetic()) => true,
        _ => at == letters.len() || (letters[at - 1] == ' ') != (letters[at] == ' '),
    };
    let (mut lines, mut start) = (Vec::new(), 0);
    while start < letters.len() {
        let limit = letters.len().min(start + width);
        let fitting = (start + 1..=limit).rfind(|&at| may_break(at)).unwrap_or(start);
        let overlong = !(fitting + 1..=letters.len().min(fitting + width)).any(may_break);
        let end = if overlong { limit } else { fitting };
        lines.push(String::from_iter(&letters[start..end]).trim_end().to_owned());
        start = end + letters[end..].iter().take_while(|&&it| it == ' ').count();
    }
    lines.retain(|line| !line.is_empty());
    lines
}
