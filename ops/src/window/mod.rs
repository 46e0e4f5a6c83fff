//! Operators that combine neighbouring pixels: pooling, resampling, and taking images apart into patches.

mod antialias;
mod grid_sampler;
mod images;
mod layers;
mod patches;
mod pool;
mod upsample;
mod volumes;

operators_in! { antialias, grid_sampler, patches, pool, upsample, volumes, layers }
