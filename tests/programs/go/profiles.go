// Writes Go's own profiles to the current folder, in pprof's format and in its legacy text.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

//go:noinline
func allocate() {
	for i := 0; i < 100; i++ {
		block := make([]byte, 4096)
		if kept = append(kept, block); i%4 != 0 {
			kept[i] = nil
		}
	}
}

//go:noinline
func contend() {
	var lock sync.Mutex
	lock.Lock()
	time.AfterFunc(20*time.Millisecond, lock.Unlock)
	lock.Lock()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name)
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	kept = make([][]byte, 0, 100)
	allocate()
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "block", "goroutine"} {
		check(pprof.Lookup(name).WriteTo(create(name+".pb.gz"), 0))
		check(pprof.Lookup(name).WriteTo(create(name+".txt"), 1))
	}
	check(pprof.StartCPUProfile(create("cpu.pb.gz")))
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
	}
	pprof.StopCPUProfile()
}
