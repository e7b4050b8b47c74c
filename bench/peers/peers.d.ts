// The peers are installed only for a comparison, so their types are not there to check against.

declare module '@jax-js/jax';
declare module 'core-js/*';
declare module 'onnx-proto';
declare module 'onnxruntime-web/webgpu';
