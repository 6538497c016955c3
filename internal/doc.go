// Package internal has no code of its own. Its tests check how the groups below it may import each other, and two
// rules of style that no linter has. docs/architecture.md describes the groups.
package internal
