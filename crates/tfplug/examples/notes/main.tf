terraform {
  required_providers {
    notes = { source = "example.com/example/notes" }
  }
}

provider "notes" {
  folder = "."
}

resource "notes_note" "shopping" {
  name    = "shopping"
  content = { fruit = { apples = 3 }, other = ["tea", true] }
}

output "apples" {
  value = provider::notes::dig(notes_note.shopping.content, "fruit", "apples")
}
