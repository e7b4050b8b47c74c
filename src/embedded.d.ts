/** Every file under kernels/, by its path there without the extension. build.mjs makes this module. */
declare module 'versus:kernels' {
  const sources: Record<string, string>;
  export default sources;
}

declare module '*.csv' {
  const text: string;
  export default text;
}

/** The commit that was built, with `-dirty` if there were changes. */
declare const BUILD_COMMIT: string | null;
