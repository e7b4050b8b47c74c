/** Tells the user of something that is no result, such as a download. */
export type Note = (text: string) => void;
