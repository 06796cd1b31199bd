//! The system's allocator, with a count of the bytes in use, by which a render is held to its limit.

#![allow(unsafe_code, reason = "an allocator can't be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};

use lang::meter::note_heap_change;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

/// Returns the free pages to the system, where the allocator would keep them for good.
pub fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes a plain number.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// A null block is a request that was refused.
fn counted(block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
    if !block.is_null() {
        note_heap_change(new_size.cast_signed() - old_size.cast_signed());
    }
    block
}

// SAFETY: each request goes to the system's allocator as it is, and counting neither allocates nor panics.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        counted(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        counted(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above, and the block is from `System`.
        counted(unsafe { System.realloc(block, layout, size) }, layout.size(), size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note_heap_change(-layout.size().cast_signed());
        // SAFETY: as above, and the block is from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}
