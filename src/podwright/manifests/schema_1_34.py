"""The fields of Pod, ConfigMap and Secret in Kubernetes 1.34, in the notation that `schema_table` explains.

This table is frozen, and every change to the schema goes into `schema_table`. The order of the fields, their Go names,
types and defaults are those of the Go kubelet 1.34 and go into the UID of every static pod, so an edit here would
restart them all. tests/fixtures/formats/static-pod-uids-v1.json pins the UIDs.
"""

STRUCTS = """
ConfigMap +v1.TypeMeta metadata:v1.ObjectMeta immutable:*bool data:{}string binaryData:{}bytes
Secret +v1.TypeMeta metadata:v1.ObjectMeta immutable:*bool data:{}bytes stringData:{}string
    type:string=Opaque
Pod +v1.TypeMeta metadata/ObjectMeta:v1.ObjectMeta spec:PodSpec! status:any
v1.TypeMeta kind:string apiVersion/APIVersion:string
v1.ObjectMeta name:string generateName:string namespace:string selfLink:string uid/UID:types.UID
    resourceVersion:string generation:int64 creationTimestamp:time deletionTimestamp:*time
    deletionGracePeriodSeconds:*int64 labels:{}string annotations:{}string
    ownerReferences:[]v1.OwnerReference finalizers:[]string managedFields:[]v1.ManagedFieldsEntry
v1.OwnerReference apiVersion/APIVersion:string! kind:string! name:string! uid/UID:types.UID!
    controller:*bool blockOwnerDeletion:*bool
v1.ManagedFieldsEntry manager:string operation:v1.ManagedFieldsOperationType apiVersion/APIVersion:string
    time:*time fieldsType:string fieldsV1:*any subresource:string
PodSpec volumes:[]Volume initContainers:[]Container containers:[]Container!
    ephemeralContainers:[]EphemeralContainer restartPolicy:RestartPolicy=Always
    terminationGracePeriodSeconds:*int64=30 activeDeadlineSeconds:*int64
    dnsPolicy/DNSPolicy:DNSPolicy=ClusterFirst nodeSelector:{}string serviceAccountName:string
    automountServiceAccountToken:*bool nodeName:string securityContext:*PodSecurityContext={}
    imagePullSecrets:[]LocalObjectReference hostname:string subdomain:string setHostnameAsFQDN:*bool
    affinity:*Affinity schedulerName:string=default-scheduler tolerations:[]Toleration
    hostAliases:[]HostAlias priorityClassName:string priority:*int32 preemptionPolicy:*PreemptionPolicy
    dnsConfig/DNSConfig:*PodDNSConfig readinessGates:[]PodReadinessGate runtimeClassName:*string
    overhead:ResourceList enableServiceLinks:*bool=true topologySpreadConstraints:[]TopologySpreadConstraint
    os/OS:*PodOS schedulingGates:[]PodSchedulingGate resourceClaims:[]PodResourceClaim
    resources:*ResourceRequirements hostnameOverride:*string serviceAccount:string hostNetwork:bool
    hostPID:bool hostIPC:bool shareProcessNamespace:*bool hostUsers:*bool
Volume name:string! +VolumeSource
VolumeSource hostPath:*HostPathVolumeSource emptyDir:*EmptyDirVolumeSource
    gcePersistentDisk/GCEPersistentDisk:*GCEPersistentDiskVolumeSource
    awsElasticBlockStore/AWSElasticBlockStore:*AWSElasticBlockStoreVolumeSource gitRepo:*GitRepoVolumeSource
    secret:*SecretVolumeSource nfs/NFS:*NFSVolumeSource iscsi/ISCSI:*ISCSIVolumeSource
    glusterfs:*GlusterfsVolumeSource persistentVolumeClaim:*PersistentVolumeClaimVolumeSource
    rbd/RBD:*RBDVolumeSource quobyte:*QuobyteVolumeSource flexVolume:*FlexVolumeSource
    cinder:*CinderVolumeSource cephfs/CephFS:*CephFSVolumeSource flocker:*FlockerVolumeSource
    downwardAPI:*DownwardAPIVolumeSource fc/FC:*FCVolumeSource azureFile:*AzureFileVolumeSource
    configMap:*ConfigMapVolumeSource vsphereVolume:*VsphereVirtualDiskVolumeSource
    azureDisk:*AzureDiskVolumeSource photonPersistentDisk:*PhotonPersistentDiskVolumeSource
    projected:*ProjectedVolumeSource portworxVolume:*PortworxVolumeSource scaleIO:*ScaleIOVolumeSource
    storageos/StorageOS:*StorageOSVolumeSource csi/CSI:*CSIVolumeSource ephemeral:*EphemeralVolumeSource
    image:*ImageVolumeSource
HostPathVolumeSource path:string! type:*HostPathType=
EmptyDirVolumeSource medium:StorageMedium sizeLimit:*quantity
GCEPersistentDiskVolumeSource pdName/PDName:string! fsType/FSType:string partition:int32 readOnly:bool
AWSElasticBlockStoreVolumeSource volumeID:string! fsType/FSType:string partition:int32 readOnly:bool
GitRepoVolumeSource repository:string! revision:string directory:string
SecretVolumeSource secretName:string! items:[]KeyToPath defaultMode:*int32=420 optional:*bool
KeyToPath key:string! path:string! mode:*int32
NFSVolumeSource server:string! path:string! readOnly:bool
ISCSIVolumeSource targetPortal:string! iqn/IQN:string! lun:int32=0
    iscsiInterface/ISCSIInterface:string=default fsType/FSType:string readOnly:bool portals:[]string
    chapAuthDiscovery/DiscoveryCHAPAuth:bool chapAuthSession/SessionCHAPAuth:bool
    secretRef:*LocalObjectReference initiatorName:*string
LocalObjectReference name:string
GlusterfsVolumeSource endpoints/EndpointsName:string! path:string! readOnly:bool
PersistentVolumeClaimVolumeSource claimName:string! readOnly:bool
RBDVolumeSource monitors/CephMonitors:[]string! image/RBDImage:string! fsType/FSType:string
    pool/RBDPool:string=rbd user/RadosUser:string=admin keyring:string=/etc/ceph/keyring
    secretRef:*LocalObjectReference readOnly:bool
QuobyteVolumeSource registry:string! volume:string! readOnly:bool user:string group:string tenant:string
FlexVolumeSource driver:string! fsType/FSType:string secretRef:*LocalObjectReference readOnly:bool
    options:{}string
CinderVolumeSource volumeID:string! fsType/FSType:string readOnly:bool secretRef:*LocalObjectReference
CephFSVolumeSource monitors:[]string! path:string user:string secretFile:string
    secretRef:*LocalObjectReference readOnly:bool
FlockerVolumeSource datasetName:string datasetUUID:string
DownwardAPIVolumeSource items:[]DownwardAPIVolumeFile defaultMode:*int32=420
DownwardAPIVolumeFile path:string! fieldRef:*ObjectFieldSelector resourceFieldRef:*ResourceFieldSelector
    mode:*int32
ObjectFieldSelector apiVersion/APIVersion:string=v1 fieldPath:string!
ResourceFieldSelector containerName:string resource:string! divisor:quantity
FCVolumeSource targetWWNs:[]string lun:*int32 fsType/FSType:string readOnly:bool wwids/WWIDs:[]string
AzureFileVolumeSource secretName:string! shareName:string! readOnly:bool
ConfigMapVolumeSource +LocalObjectReference items:[]KeyToPath defaultMode:*int32=420 optional:*bool
VsphereVirtualDiskVolumeSource volumePath:string! fsType/FSType:string storagePolicyName:string
    storagePolicyID:string
AzureDiskVolumeSource diskName:string! diskURI/DataDiskURI:string!
    cachingMode:*AzureDataDiskCachingMode=ReadWrite fsType/FSType:*string=ext4 readOnly:*bool=false
    kind:*AzureDataDiskKind=Shared
PhotonPersistentDiskVolumeSource pdID:string! fsType/FSType:string
ProjectedVolumeSource sources:[]VolumeProjection defaultMode:*int32=420
VolumeProjection secret:*SecretProjection downwardAPI:*DownwardAPIProjection configMap:*ConfigMapProjection
    serviceAccountToken:*ServiceAccountTokenProjection clusterTrustBundle:*ClusterTrustBundleProjection
    podCertificate:*PodCertificateProjection
SecretProjection +LocalObjectReference items:[]KeyToPath optional:*bool
DownwardAPIProjection items:[]DownwardAPIVolumeFile
ConfigMapProjection +LocalObjectReference items:[]KeyToPath optional:*bool
ServiceAccountTokenProjection audience:string expirationSeconds:int64=3600 path:string!
ClusterTrustBundleProjection name:*string signerName:*string labelSelector:*v1.LabelSelector optional:*bool
    path:string!
v1.LabelSelector matchLabels:{}string matchExpressions:[]v1.LabelSelectorRequirement
v1.LabelSelectorRequirement key:string! operator:v1.LabelSelectorOperator! values:[]string
PodCertificateProjection signerName:string keyType:string maxExpirationSeconds:*int32
    credentialBundlePath:string keyPath:string certificateChainPath:string
PortworxVolumeSource volumeID:string! fsType/FSType:string readOnly:bool
ScaleIOVolumeSource gateway:string! system:string! secretRef:*LocalObjectReference
    sslEnabled/SSLEnabled:bool protectionDomain:string storagePool:string storageMode:string=ThinProvisioned
    volumeName:string fsType/FSType:string=xfs readOnly:bool
StorageOSVolumeSource volumeName:string volumeNamespace:string fsType/FSType:string readOnly:bool
    secretRef:*LocalObjectReference
CSIVolumeSource driver:string! readOnly:*bool fsType/FSType:*string volumeAttributes:{}string
    nodePublishSecretRef:*LocalObjectReference
EphemeralVolumeSource volumeClaimTemplate:*PersistentVolumeClaimTemplate!
PersistentVolumeClaimTemplate metadata/ObjectMeta:v1.ObjectMeta spec:PersistentVolumeClaimSpec!
PersistentVolumeClaimSpec accessModes:[]PersistentVolumeAccessMode selector:*v1.LabelSelector
    resources:VolumeResourceRequirements volumeName:string storageClassName:*string
    volumeMode:*PersistentVolumeMode=Filesystem dataSource:*TypedLocalObjectReference
    dataSourceRef:*TypedObjectReference volumeAttributesClassName:*string
VolumeResourceRequirements limits:ResourceList requests:ResourceList
TypedLocalObjectReference apiGroup/APIGroup:*string kind:string! name:string!
TypedObjectReference apiGroup/APIGroup:*string kind:string! name:string! namespace:*string
ImageVolumeSource reference:string pullPolicy:PullPolicy
Container name:string! image:string! command:[]string args:[]string workingDir:string ports:[]ContainerPort
    envFrom:[]EnvFromSource env:[]EnvVar resources:ResourceRequirements resizePolicy:[]ContainerResizePolicy
    restartPolicy:*ContainerRestartPolicy restartPolicyRules:[]ContainerRestartRule
    volumeMounts:[]VolumeMount volumeDevices:[]VolumeDevice livenessProbe:*Probe readinessProbe:*Probe
    startupProbe:*Probe lifecycle:*Lifecycle terminationMessagePath:string=/dev/termination-log
    terminationMessagePolicy:TerminationMessagePolicy=File imagePullPolicy:PullPolicy
    securityContext:*SecurityContext stdin:bool stdinOnce:bool tty/TTY:bool
ContainerPort name:string hostPort:int32 containerPort:int32! protocol:Protocol=TCP hostIP:string
EnvFromSource prefix:string configMapRef:*ConfigMapEnvSource secretRef:*SecretEnvSource
ConfigMapEnvSource +LocalObjectReference optional:*bool
SecretEnvSource +LocalObjectReference optional:*bool
EnvVar name:string! value:string valueFrom:*EnvVarSource
EnvVarSource fieldRef:*ObjectFieldSelector resourceFieldRef:*ResourceFieldSelector
    configMapKeyRef:*ConfigMapKeySelector secretKeyRef:*SecretKeySelector fileKeyRef:*FileKeySelector
ConfigMapKeySelector +LocalObjectReference key:string! optional:*bool
SecretKeySelector +LocalObjectReference key:string! optional:*bool
FileKeySelector volumeName:string! path:string! key:string! optional:*bool
ResourceRequirements limits:ResourceList requests:ResourceList claims:[]ResourceClaim
ResourceClaim name:string! request:string
ContainerResizePolicy resourceName:ResourceName! restartPolicy:ResourceResizeRestartPolicy!
ContainerRestartRule action:ContainerRestartRuleAction! exitCodes:*ContainerRestartRuleOnExitCodes!
ContainerRestartRuleOnExitCodes operator:ContainerRestartRuleOnExitCodesOperator! values:[]int32
VolumeMount name:string! readOnly:bool recursiveReadOnly:*RecursiveReadOnlyMode mountPath:string!
    subPath:string mountPropagation:*MountPropagationMode subPathExpr:string
VolumeDevice name:string! devicePath:string!
Probe +ProbeHandler initialDelaySeconds:int32 timeoutSeconds:int32=1 periodSeconds:int32=10
    successThreshold:int32=1 failureThreshold:int32=3 terminationGracePeriodSeconds:*int64
ProbeHandler exec:*ExecAction httpGet/HTTPGet:*HTTPGetAction tcpSocket/TCPSocket:*TCPSocketAction
    grpc/GRPC:*GRPCAction
ExecAction command:[]string!
HTTPGetAction path:string=/ port:port! host:string scheme:URIScheme=HTTP
    httpHeaders/HTTPHeaders:[]HTTPHeader
HTTPHeader name:string! value:string=
TCPSocketAction port:port! host:string
GRPCAction port:int32! service:*string=
Lifecycle postStart:*LifecycleHandler preStop:*LifecycleHandler stopSignal:*Signal
LifecycleHandler exec:*ExecAction httpGet/HTTPGet:*HTTPGetAction tcpSocket/TCPSocket:*TCPSocketAction
    sleep:*SleepAction
SleepAction seconds:int64=0
SecurityContext capabilities:*Capabilities privileged:*bool seLinuxOptions/SELinuxOptions:*SELinuxOptions
    windowsOptions:*WindowsSecurityContextOptions runAsUser:*int64 runAsGroup:*int64 runAsNonRoot:*bool
    readOnlyRootFilesystem:*bool allowPrivilegeEscalation:*bool procMount:*ProcMountType
    seccompProfile:*SeccompProfile appArmorProfile:*AppArmorProfile
Capabilities add:[]Capability drop:[]Capability
SELinuxOptions user:string role:string type:string level:string
WindowsSecurityContextOptions gmsaCredentialSpecName/GMSACredentialSpecName:*string
    gmsaCredentialSpec/GMSACredentialSpec:*string runAsUserName:*string hostProcess:*bool
SeccompProfile type:SeccompProfileType! localhostProfile:*string
AppArmorProfile type:AppArmorProfileType! localhostProfile:*string
EphemeralContainer +Container targetContainerName:string
PodSecurityContext seLinuxOptions/SELinuxOptions:*SELinuxOptions
    windowsOptions:*WindowsSecurityContextOptions runAsUser:*int64 runAsGroup:*int64 runAsNonRoot:*bool
    supplementalGroups:[]int64 supplementalGroupsPolicy:*SupplementalGroupsPolicy fsGroup/FSGroup:*int64
    fsGroupChangePolicy/FSGroupChangePolicy:*PodFSGroupChangePolicy sysctls:[]Sysctl
    seccompProfile:*SeccompProfile appArmorProfile:*AppArmorProfile
    seLinuxChangePolicy/SELinuxChangePolicy:*PodSELinuxChangePolicy
Sysctl name:string! value:string=
Affinity nodeAffinity:*NodeAffinity podAffinity:*PodAffinity podAntiAffinity:*PodAntiAffinity
NodeAffinity requiredDuringSchedulingIgnoredDuringExecution:*NodeSelector
    preferredDuringSchedulingIgnoredDuringExecution:[]PreferredSchedulingTerm
NodeSelector nodeSelectorTerms:[]NodeSelectorTerm!
NodeSelectorTerm matchExpressions:[]NodeSelectorRequirement matchFields:[]NodeSelectorRequirement
NodeSelectorRequirement key:string! operator:NodeSelectorOperator! values:[]string
PreferredSchedulingTerm weight:int32! preference:NodeSelectorTerm
PodAffinity requiredDuringSchedulingIgnoredDuringExecution:[]PodAffinityTerm
    preferredDuringSchedulingIgnoredDuringExecution:[]WeightedPodAffinityTerm
PodAffinityTerm labelSelector:*v1.LabelSelector namespaces:[]string topologyKey:string!
    namespaceSelector:*v1.LabelSelector matchLabelKeys:[]string mismatchLabelKeys:[]string
WeightedPodAffinityTerm weight:int32! podAffinityTerm:PodAffinityTerm!
PodAntiAffinity requiredDuringSchedulingIgnoredDuringExecution:[]PodAffinityTerm
    preferredDuringSchedulingIgnoredDuringExecution:[]WeightedPodAffinityTerm
Toleration key:string operator:TolerationOperator value:string effect:TaintEffect tolerationSeconds:*int64
HostAlias ip/IP:string! hostnames:[]string
PodDNSConfig nameservers:[]string searches:[]string options:[]PodDNSConfigOption
PodDNSConfigOption name:string! value:*string
PodReadinessGate conditionType:PodConditionType!
TopologySpreadConstraint maxSkew:int32! topologyKey:string! whenUnsatisfiable:UnsatisfiableConstraintAction!
    labelSelector:*v1.LabelSelector minDomains:*int32 nodeAffinityPolicy:*NodeInclusionPolicy
    nodeTaintsPolicy:*NodeInclusionPolicy matchLabelKeys:[]string
PodOS name:OSName!
PodSchedulingGate name:string!
PodResourceClaim name:string! resourceClaimName:*string resourceClaimTemplateName:*string
"""
