/** tidelock.wasm in hex. The build writes this module. */
declare const hex: string;
export default hex;
