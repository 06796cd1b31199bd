//! The boxed comment of `slsutil.banner`. Its default words are Salt's, or every such file would change.

use lang::wrap::fill;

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
    lines.extend(fill(&args.title, room).into_iter().map(centred));
    lines.push(spacer);
    lines.extend(fill(&args.text, room).into_iter().map(boxed));
    lines.push(border);
    lines.extend(args.blockend);
    lines.extend(args.newline.then(String::new));
    Ok(lines.join(if cfg!(windows) { "\r\n" } else { "\n" }))
}
