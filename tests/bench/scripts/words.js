// Compiles new functions all the time, and runs each for a while.
for (var round = 0; ; round++) {
    var score = new Function("word", "return word.length * " + round + " + word.charCodeAt(0);");
    var totals = {};
    for (var i = 0; i < 3000; i++) {
        var word = ("word " + (i * 7919) % 500).replace(/\d/g, function (digit) {
            return String.fromCharCode(97 + Number(digit));
        });
        totals[word] = (totals[word] || 0) + score(word);
    }
    JSON.stringify(Object.keys(totals).sort(function (a, b) {
        return totals[a] - totals[b];
    }));
}
