//! The GNU C library on Linux.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// A multiple of the page size on every architecture.
const PAGE: usize = 64 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// malloc raises its mmap threshold only for blocks under 32 MiB.
const LARGEST_BLOCK: usize = 31 << 20;

/// Each thread would get a heap of its own, and ours mostly sleep. Call it before there are any.
pub fn share_one_heap() {
    // SAFETY: the call takes plain numbers.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
}

/// Lets the heap's next `bytes` come in huge pages. Taking them 4 KiB at a time is a sixth of a large run.
///
/// The advice lasts only for this program, and takes less than a huge page until the heap grows into it.
pub fn expect_growth(bytes: usize) {
    if bytes < 2 * HUGE_PAGE {
        return;
    }
    let size = bytes.min(LARGEST_BLOCK);
    // A block this large is mapped apart. Once it is freed, malloc takes the next ones from the heap, and keeps
    // as much as two of them there when they are freed in turn: see M_MMAP_THRESHOLD in mallopt(3).
    drop(std::hint::black_box(block(size)));
    let blocks: Vec<Vec<u8>> = (0..(bytes / size).min(2)).filter_map(|_| block(size)).collect();
    for (place, mut block) in blocks.into_iter().enumerate() {
        let (small, huge) = (block.as_ptr().align_offset(PAGE), block.as_ptr().align_offset(HUGE_PAGE));
        let room = block.spare_capacity_mut();
        advise(&mut room[huge..], libc::MADV_HUGEPAGE);
        if place == 0 {
            // The small pages before the first huge one are cheaper all at once.
            advise(&mut room[small..huge], libc::MADV_POPULATE_WRITE);
        }
    }
}

/// A kernel that lacks the advice refuses it, and no harm is done.
fn advise(pages: &mut [MaybeUninit<u8>], advice: libc::c_int) {
    // SAFETY: the range is ours alone, and holds nothing.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), advice) };
}

/// Returns the heap's free pages to the system. malloc would keep those that [`expect_growth`] has claimed.
pub fn give_back() {
    // SAFETY: the call takes a plain number.
    unsafe { libc::malloc_trim(0) };
}

fn block(size: usize) -> Option<Vec<u8>> {
    let mut block = Vec::new();
    block.try_reserve_exact(size).ok().map(|()| block)
}

// The unwinder, linked in so that no worker has to load libgcc_s.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
// SAFETY: it declares nothing.
unsafe extern "C" {}
