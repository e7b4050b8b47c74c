/** Every file under kernels/, by its path there without the extension. build.mjs makes this module. */
declare module 'versus:kernels' {
  const sources: Record<string, string>;
  export default sources;
}

declare module '*.csv' {
  const text: string;
  export default text;
}
