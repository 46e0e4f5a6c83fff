//! Operators that combine neighbouring pixels: pooling, resampling, and taking images apart into patches.

mod antialias;
mod grid_sampler;
mod images;
mod layers;
mod patches;
mod pool;
mod resizing;
mod upsample;
mod volume_maxima;
mod volume_means;
mod volume_shapes;
mod volumes;

operators_in! { antialias, grid_sampler, patches, pool, upsample, volumes, layers, volume_maxima, volume_means }
