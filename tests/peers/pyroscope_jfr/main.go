// Prints the totals that Pyroscope's parser finds in a JFR file of 100 samples a second.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/grafana/jfr-parser/pprof"
)

func main() {
	data, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	result, err := pprof.ParseJFR(data, &pprof.ParseInput{SampleRate: 100}, &pprof.LabelsSnapshot{})
	if err != nil || result.ParseMetrics != (pprof.ParseMetrics{}) {
		log.Fatal(err, result)
	}
	for _, each := range result.Profiles {
		profile, total := each.Profile, int64(0)
		last := len(profile.SampleType) - 1
		for _, sample := range profile.Sample {
			total += sample.Value[last]
			for _, label := range sample.Label {
				fmt.Println(profile.StringTable[label.Key], profile.StringTable[label.Str])
			}
		}
		fmt.Printf("%s:%s %d\n", each.Metric, profile.StringTable[profile.SampleType[last].Type], total)
	}
}
