/** In a file of its own, since the main bundle cannot `import()` a package. */
export async function packagedRipgrep(): Promise<string> {
  return (await import("@vscode/ripgrep")).rgPath;
}
