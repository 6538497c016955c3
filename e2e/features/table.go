package features

var table []Feature
var slowDriverTests []string
