package main

import (
	"sync/atomic"
	"unsafe"
)

type Job struct {
	Done bool
	ID   int64
	Mark struct{}
	Tag  [7]byte
}

type Padded struct {
	Done bool
	Tag  [7]byte
	ID   int64
	Mark struct{}
}

type Mixed struct {
	B bool
	N atomic.Int64
	F func(int) int
	C bool
	P *Job
	S []int
	I interface{}
	A [3][2]int16
	D bool
	Z complex64
}

type BestJob struct {
	Mark struct{}
	Done bool
	Tag  [7]byte
	ID   int64
}

type BestMixed struct {
	N       atomic.Int64
	F       func(int) int
	P       *Job
	S       []int
	I       interface{}
	Z       complex64
	A       [3][2]int16
	B, C, D bool
}

const word = unsafe.Sizeof(uintptr(0))

var _ [16]byte = [unsafe.Sizeof(BestJob{})]byte{}
var _ [24 + 8*word + (8-word)*2]byte = [unsafe.Sizeof(BestMixed{})]byte{}

var kept interface{}

func main() { kept = []interface{}{new(Job), new(Padded), new(Mixed)} }
