// Command judge gives the verdicts of the libraries that Flux and Helm go by, on the manifests of its standard input.
//
//	judge status   prints what kstatus makes of each
//	judge apply    applies them as Flux does, prints what that did to each, and waits until they are ready
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	objects := must(utils.ReadObjects(os.Stdin))
	if os.Args[1] == "status" {
		for _, object := range objects {
			fmt.Println(must(status.Compute(object)).Status)
		}
		return
	}

	kube := must(client.New(must(config.GetConfig()), client.Options{}))
	poller := polling.NewStatusPoller(kube, kube.RESTMapper(), polling.Options{})
	owner := ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"}
	manager := ssa.NewResourceManager(kube, poller, owner)
	changes := must(manager.ApplyAllStaged(context.Background(), objects, ssa.DefaultApplyOptions()))
	for _, entry := range changes.Entries {
		fmt.Println(entry.Subject, entry.Action)
	}
	options := ssa.WaitOptions{Interval: 200 * time.Millisecond, Timeout: 2 * time.Minute, FailFast: true}
	if err := manager.WaitForSet(changes.ToObjMetadataSet(), options); err != nil {
		log.Fatal(err)
	}
}
