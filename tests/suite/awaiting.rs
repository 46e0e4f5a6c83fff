//! Opening, reading and waiting without blocking.

mod cases;

use tilewright::{Device, Result};

#[test]
fn reads_and_waits_can_be_awaited_on_any_thread() -> Result<()> {
    let work: Box<dyn Future<Output = Result<()>> + Send> = Box::new(async {
        let device = Device::new_async().await?;
        assert_eq!(device.target(), Device::new()?.target());
        cases::all(&device).await
    });
    pollster::block_on(Box::into_pin(work))
}
