/** Makes text safe in an element or a quoted attribute of HTML or SVG. */
export const escapeMarkup = (text: string): string => text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
