// Compiles new closures all the time, and runs each for a while.
for (int round = 0; ; round++) {
    def score = new GroovyShell().evaluate("return { word -> word.length() * $round }")
    def totals = [:].withDefault { 0 }
    3000.times { i ->
        def word = "word ${i * 7919 % 500}".replaceAll(/\d/) { (char) (97 + it.toInteger()) }
        totals[word] += score(word)
    }
    totals.sort { it.value }.toString()
}
