/** The build gives a style sheet as text. */
declare module "*.css" {
  const text: string;
  export default text;
}
