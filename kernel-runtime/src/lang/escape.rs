//! Leaves a kernel's code from any depth, with a message.
//!
//! That code is the author's, and a refusal has no value to give it, so it cannot go on. Unwinding is the tidy way out,
//! since it drops what the frames own. Where panics abort, a jump abandons the frames, and what they own is leaked.
//! So no code that may refuse holds a lock.

pub(super) use way::{catch, leave};

/// On a platform that has neither jump, a program whose panics abort ends with the message.
#[cfg(not(all(panic = "abort", any(web, coroutines))))]
mod way {
    use std::{any::Any, panic};

    struct Refusal(String);

    pub fn catch(work: &mut dyn FnMut()) -> Result<(), String> {
        panic::catch_unwind(panic::AssertUnwindSafe(work)).map_err(|payload| describe(&*payload).into())
    }

    pub fn leave(message: String) -> ! {
        if cfg!(panic = "abort") {
            panic!("{message}");
        }
        panic::resume_unwind(Box::new(Refusal(message)))
    }

    fn describe(payload: &dyn Any) -> &str {
        let refusal = payload.downcast_ref().map(|Refusal(message)| message);
        let formatted = refusal.or(payload.downcast_ref()).map(String::as_str);
        formatted.or(payload.downcast_ref().copied()).unwrap_or("the kernel's code panicked")
    }
}

/// The work has a stack of its own, and is never resumed.
#[cfg(all(panic = "abort", coroutines))]
mod way {
    use corosensei::{Coroutine, Yielder, stack::DefaultStack};
    use std::{cell::Cell, ptr};

    /// As much as a main thread has.
    const STACK_BYTES: usize = 8 << 20;

    thread_local!(static EXIT: Cell<*const Yielder<(), String>> = const { Cell::new(ptr::null()) });

    pub fn catch(work: &mut dyn FnMut()) -> Result<(), String> {
        let stack = DefaultStack::new(STACK_BYTES).map_err(|cause| format!("there is no room for a stack: {cause}"))?;
        let outer = EXIT.get();
        let run = |exit: &Yielder<(), String>, ()| {
            EXIT.set(exit);
            work();
        };
        // SAFETY: the coroutine ends within this call, so it outlives nothing that `work` borrows.
        let mut coroutine = unsafe { Coroutine::with_stack_unchecked(stack, run) };
        let refusal = coroutine.resume(()).as_yield();
        // SAFETY: frames that build a kernel pin nothing, and lend nothing to another thread, so they can be forgotten.
        unsafe { coroutine.force_reset() };
        EXIT.set(outer);
        refusal.map_or(Ok(()), Err)
    }

    pub fn leave(message: String) -> ! {
        // SAFETY: it is set only while its coroutine runs.
        let Some(exit) = (unsafe { EXIT.get().as_ref() }) else { panic!("{message}") };
        exit.suspend(message);
        unreachable!("a refused kernel is not resumed")
    }
}

/// The work is called through JavaScript, whose exceptions pass over WebAssembly's frames.
#[cfg(all(panic = "abort", web))]
mod way {
    use wasm_bindgen::prelude::*;

    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(catch, js_namespace = Reflect)]
        fn apply(function: &mut dyn FnMut(), this: &JsValue, arguments: &js_sys::Array) -> Result<(), JsValue>;
    }

    /// Abandoned frames do not give back their part of the stack in memory. This one's return does so for them.
    #[inline(never)]
    pub fn catch(mut work: &mut dyn FnMut()) -> Result<(), String> {
        let outcome = std::hint::black_box(apply(&mut work, &JsValue::UNDEFINED, &js_sys::Array::new()));
        // Anything but a string is a panic's trap, after which nothing may go on.
        outcome.map_err(|thrown| thrown.as_string().unwrap_or_else(|| wasm_bindgen::throw_val(thrown)))
    }

    pub fn leave(message: String) -> ! {
        let thrown = JsValue::from_str(&message);
        drop(message);
        wasm_bindgen::throw_val(thrown)
    }
}
